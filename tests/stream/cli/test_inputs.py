from tests.support import foretree

TABLE = "user_id,sku,ts\nu,007,2\nu,7,1\nu,8,never\n"


def test_a_table_on_standard_input_is_learned_and_every_row_is_reported(tmp_path):
    report = foretree("train", "-", "--state", tmp_path, input=TABLE).stderr
    assert "Kept 2 rows: 2 events in 1 session. Dropped 1: 1 broken." in report
    assert "standard input:4: 'never' is not a time" in report
    answer = foretree("predict", "7", "--state", tmp_path, "--json").stdout
    assert "007" in answer


def test_a_preview_shows_columns_and_sessions_and_learns_nothing(tmp_path):
    shown = foretree("train", "-", "--state", tmp_path / "state", "--preview", input=TABLE).stdout
    assert "item     sku" in shown and '["7", "007"]' in shown and "1 broken" in shown
    assert not (tmp_path / "state").exists()


def test_a_preview_needs_no_state_directory():
    assert "item     sku" in foretree("train", "-", "--preview", input=TABLE).stdout


def test_an_ambiguous_table_is_refused_without_a_traceback(tmp_path):
    result = foretree("train", "-", "--state", tmp_path, input="user,sku,url\n", check=False)
    assert result.returncode == 1
    assert "choose with --item" in result.stderr and "Traceback" not in result.stderr
