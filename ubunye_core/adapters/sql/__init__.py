"""SQL through sqlite3, SQLAlchemy, pandas, Polars and jupysql. DuckDB shares the same ledger."""

from ubunye_core.plugins.integrations import Calls, Integration

# The modules that lie between a `%sql` line and the driver.
MAGIC_WRAPPERS = ("sql.", "IPython.core.magic.", "IPython.core.interactiveshell.", "ploomber_core.")
_FRAMES, _EXECUTE, _FETCH = f"{__name__}.frames:FrameListener", r"execute\w*", "fetch(one|many|all)"
_STRATEGIES = ("Cursor", "BufferedRowCursor", "FullyBufferedCursor")

INTEGRATIONS = (
    Integration(
        "pandas",
        [
            Calls("read", "pandas.io.api", r"read_sql\w*"),
            Calls("modify", "pandas.core.frame:DataFrame", "to_sql"),
        ],
        listener=_FRAMES,
        wrappers=MAGIC_WRAPPERS,
    ),
    Integration(
        "polars",
        [
            Calls("read", "polars", r"read_database\w*"),
            Calls("modify", "polars:DataFrame", "write_database"),
        ],
        listener=_FRAMES,
    ),
    Integration(
        "sql",
        [Calls("read", "sql.run.run", "run_statements")],
        listener=_FRAMES,
        wrappers=MAGIC_WRAPPERS,
        magics=("sql",),
    ),
    Integration(
        "sqlite3",
        [
            Calls("modify", "sqlite3:Connection", f"{_EXECUTE}|backup"),
            Calls("modify", "sqlite3:Cursor", _EXECUTE),
            Calls("read", "sqlite3:Cursor", _FETCH),
        ],
        listener=f"{__name__}.drivers:SqliteListener",
        wrappers=MAGIC_WRAPPERS,
        pure="sqlite3",
        watched_classes=("sqlite3.Connection", "sqlite3.Cursor"),
    ),
    Integration("_sqlite3", pure=r"_sqlite3\.connect"),
    Integration(
        "sqlalchemy",
        [
            # Every statement passes one of these, with its final text and parameters.
            Calls(
                "modify", "sqlalchemy.engine.base:Connection", "_exec_(single|insertmany)_context"
            ),
            *(
                Calls("read", f"sqlalchemy.engine.cursor:{name}FetchStrategy", _FETCH)
                for name in _STRATEGIES
            ),
        ],
        listener=f"{__name__}.drivers:SqlalchemyListener",
        wrappers=("sqlalchemy.", *MAGIC_WRAPPERS),
        pure=r"sqlalchemy(?!\.inspect)",
        watched_classes=("sqlalchemy.Engine", "sqlalchemy.Connection", "sqlalchemy.Session"),
    ),
    Integration(
        "sqlalchemy",
        [Calls("open", "sqlalchemy.engine.base:Engine", "raw_connection")],
        listener=f"{__name__}.drivers:RawConnectionListener",
        # SQLAlchemy's own calls of it do not count.
        wrappers=("sqlalchemy.util.",),
    ),
)
