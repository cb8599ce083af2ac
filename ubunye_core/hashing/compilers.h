/* All that is not standard C. Other compilers than GCC and Clang, such as MSVC, do without it. */
#ifdef __GNUC__
#define PREFETCH(address) __builtin_prefetch(address)
#define UNROLLED _Pragma("GCC unroll 4")
#else
#define PREFETCH(address) ((void)(address))
#define UNROLLED
#endif

/* Where the processor has AVX2 or AVX-512, a copy of the slowest loops is compiled for that. */
#if defined(__x86_64__) && defined(__GNUC__)
#define WIDE __attribute__((target("avx2")))
#define HAS_WIDE __builtin_cpu_supports("avx2")
#define WIDEST __attribute__((target("avx512f,avx512dq")))
#define HAS_WIDEST __builtin_cpu_supports("avx512dq")
#else
#define WIDE
#define HAS_WIDE 0
#define WIDEST
#define HAS_WIDEST 0
#endif
