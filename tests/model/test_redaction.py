import pytest
from hypothesis import given
from hypothesis import strategies as st

from ubunye_core.model.redaction import is_secret, redacted, redacted_url

FORMS = [
    "postgresql://u:{}@db.invalid/x",
    "https://h.invalid/a.csv?page=2&token={}&x=1",
    "https://h.invalid/a.csv?X-Amz-Signature={}",
    "https://h.invalid/a.csv?sv=1&sig={}",
    "https://h.invalid/a.csv?key={}",
    "jdbc:sqlserver://h.invalid;user=u;password={};ssl=true",
    "jdbc:sqlserver://h.invalid:1433;password={};ssl=true",
    "https://x-access-token:{}@h.invalid/x",
    "jdbc:oracle:thin:u/{}@h.invalid:1521/x",
    "Server=h.invalid;Uid=u;Pwd={{{}}};",
    "AccountName=a;AccountKey={}",
    "host=h.invalid password='{}' user=u",
    '{{"client_secret": "{}"}}',
    "Authorization: Bearer {}",
]


@pytest.mark.parametrize("form", FORMS)
@given(secret=st.text("abcXYZ019@/:+=%!#", min_size=1, max_size=20))
def test_what_is_left_does_not_depend_on_the_secret(form, secret):
    assert redacted(form.format(secret)) == redacted(form.format("FAKE"))
    assert "FAKE" not in redacted(form.format("FAKE"))


@pytest.mark.parametrize(
    "text",
    [
        "https://h.invalid:8080/a.csv",
        "s3://bucket/part-?.csv",
        "abfss://raw@account.dfs.core.windows.net/a.csv",
        "qty > @floor and key == 1",
        "someone@example.org",
        "C:/data/pass_marks.csv",
    ],
)
def test_other_text_is_left_alone(text):
    assert redacted(text) == text


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (
            "https://h.invalid/a.csv?appid=FAKE1&page=2",
            "https://h.invalid/a.csv?appid=***&page=***",
        ),
        (
            "https://h.invalid:8080/users?name=a@example.org",
            "https://h.invalid:8080/users?name=***",
        ),
        ("https://h.invalid/a.csv?FAKE1", "https://h.invalid/a.csv?***"),
        ("https://h.invalid/a.csv?RkFLRTE==", "https://h.invalid/a.csv?***"),
        ("jdbc:mysql://h.invalid/x?user=u#orders", "jdbc:mysql://h.invalid/x?user=***#orders"),
    ],
)
def test_no_value_of_a_query_is_left_whatever_its_name(url, shown):
    assert redacted_url(url) == shown
    assert redacted(f"Cannot read {url} now") == f"Cannot read {shown} now"
    assert redacted(shown) == shown


def test_a_value_with_a_space_hides_no_later_one_from_us():
    url = "https://h.invalid/w?q=New York&appid=FAKE1"
    assert redacted_url(url) == "https://h.invalid/w?q=***&appid=***"


def test_names_that_mark_a_secret():
    secret = [
        "password",
        "DB_PASS",
        "apiKey",
        "OPENAI_KEY",
        "aws_secret_access_key",
        "hf_token",
        "creds",
    ]
    plain = ["key", "join_key", "max_tokens", "pass_mark", "author", "keys", "monkey", "passengers"]
    assert [name for name in secret + plain if is_secret(name, "id")] == secret
