"""Keeping credentials out of everything that is stored or shown."""

import re

HIDDEN = "***"

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORDS = {"auth", "authorization", "bearer", "cookie", "creds", "jwt", "pass", "pat"}
_SECRET_WORDS |= {"pw", "pwd", "sas", "sig", "signature"}
_SECRET_ENDINGS = (
    *("password", "passwords", "passwd", "passphrase", "secret", "secrets", "token"),
    *("credential", "credentials", "apikey", "accesskey", "accountkey", "secretkey"),
)
# `join_key` names a column. Any other `*_key` is taken for a credential.
_TABLE_KEYS = {"business", "cache", "col", "column", "date", "foreign", "group", "id", "index"}
_TABLE_KEYS |= {"join", "left", "lookup", "merge", "partition", "primary", "right", "row", "sort"}
_TABLE_KEYS |= {"unique"}
_SHORTEST_BARE_KEY = 20
_AMBIGUOUS = re.compile(r"(?i)(?!.*(api|access|secret|private|auth|pass)).*(key|token)\W*")

# Up to the last @, because people leave @ and / unescaped in passwords. But a port that settings
# follow is no password, and an @ after it belongs to one of them.
_USER_AND_PASSWORD = re.compile(
    r"(?<=://)(?:[^\s/:?#;]{0,256}:(?!\d+(?:;|/[^\s@]{0,512}[?;]))\S{0,512}|[^\s/:?#;]{1,512})@"
)
# abfss://container@account names a container, not a user.
_CONTAINER_SCHEMES = ("abfs://", "abfss://", "wasb://", "wasbs://")
_ORACLE_LOGIN = re.compile(r"(?<=jdbc:oracle:thin:)\S{1,512}@")
_SETTING = re.compile(r"""(?<![\w.-])([\w.-]{1,64})(["']?\s{0,4}[=:]\s{0,4})""")
_SETTING_VALUE = re.compile(
    r"""\{[^}]{0,512}\}|"[^"]{0,512}"|'[^']{0,512}'|(?:(?:Bearer|Basic) )?[^\s;&"']+"""
)
_QUERY = re.compile(
    r"""(?<![A-Za-z])([A-Za-z][\w+.-]{1,31}://)([^\s?"'<>]{0,2048})\?([^\s"'<>]*)"""
)
_KNOWN_TOKENS = re.compile(
    r"\b(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|hf_|dapi|AKIA|ASIA|AIza|eyJ|Bearer )"
    r"(?=[\w.-]{0,256}\d)[\w.-]{16,}"
)


def is_secret(name: str, value: object) -> bool:
    """Return whether this name marks its value as a credential."""
    words = [word.lower() for word in _WORDS.findall(name)]
    if words == ["key"]:
        return isinstance(value, str | bytes) and len(value) >= _SHORTEST_BARE_KEY
    if words[-1:] == ["key"] and words[-2] not in _TABLE_KEYS:
        return True
    # pass_mark and auth_events are about something else; db_pass and basic_auth are not.
    return bool(words) and (
        words[-1] in _SECRET_WORDS or any(word.endswith(_SECRET_ENDINGS) for word in words)
    )


def is_secret_result(name: str, value: object) -> bool:
    """Like `is_secret`, for what a task made. `best_key` or `token` may well be a value there."""
    is_short = type(value) is tuple or (type(value) is str and len(value) < _SHORTEST_BARE_KEY)
    return is_secret(name, value) and not (is_short and _AMBIGUOUS.fullmatch(name))


def redacted_value(name: str, value: str) -> str:
    return HIDDEN if is_secret(name, value) else redacted(value)


def redacted(text: str) -> str:
    """Return text that may be stored or shown: no credentials, and no values in a URL's query."""
    text = without_credentials(text)
    return _QUERY.sub(_hide_query, text) if "?" in text else text


def redacted_url(url: str) -> str:
    """Redact a text that is one URL, in which a value may have spaces or quotes."""
    address, sep, query = url.partition("?")
    whole = _hide_values(query) if "=" in query else query
    return redacted(address + sep + whole)


def without_credentials(text: str) -> str:
    """Return the text without the credentials of any URL, connection string or setting in it."""
    text = _KNOWN_TOKENS.sub(HIDDEN, text)
    if "@" in text:
        text = _ORACLE_LOGIN.sub(f"{HIDDEN}@", _USER_AND_PASSWORD.sub(_hide_login, text))
    return _without_settings(text)


def _hide_query(url: re.Match[str]) -> str:
    # Elsewhere than on the web, a ? with no = after it is a wildcard.
    if "=" not in url[3] and not url[1].lower().startswith("http"):
        return url[0]
    return f"{url[1]}{url[2]}?{_hide_values(url[3])}"


def _hide_values(query: str) -> str:
    """Hide every value, since a key may have any name (`appid`, `rlkey`) or be the whole query."""
    query, sep, fragment = query.partition("#")
    pairs = (item.partition("=") for item in query.split("&"))
    # Padded base64 looks like a name with no value.
    hidden = (
        f"{name}={HIDDEN}" if value.strip("=") else name and HIDDEN for name, _, value in pairs
    )
    return "&".join(hidden) + sep + fragment


def _without_settings(text: str) -> str:
    if "=" not in text and ":" not in text:
        return text
    kept, position = [], 0
    for setting in _SETTING.finditer(text):
        if setting.start() < position:
            continue
        name = setting[1]
        in_query = text[setting.start() - 1 : setting.start()] in ("?", "&")
        secret = is_secret(name, "") or (in_query and name.lower() in ("key", "code"))
        if secret and (value := _SETTING_VALUE.match(text, setting.end())):
            kept += [text[position : setting.end()], HIDDEN]
            position = value.end()
    return "".join(kept) + text[position:]


def _hide_login(login: re.Match[str]) -> str:
    is_container = login.string.endswith(_CONTAINER_SCHEMES, 0, login.start())
    return login[0] if is_container and ":" not in login[0] else f"{HIDDEN}@"
