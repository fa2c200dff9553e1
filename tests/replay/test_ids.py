from hypothesis import given
from hypothesis import strategies as st

from vance_inspect.replay.ids import IdMap

OLD, NEW = "a1" * 12, "b2" * 12


@given(st.text(alphabet='"\\:{}, au0\n'))
def test_text_without_a_known_value_is_left_alone(text):
    assert IdMap({"old": "new"}).rewrite(text) == text


def test_names_are_whole_values_and_ids_may_be_inside_text():
    ids = IdMap({"größe": 'a"b'}, people={"ada": "eve"})
    ids.learn({"processId": OLD, "id": "1"}, {"processId": NEW, "id": "2"})
    text = f'{{"größe": "gr\\u00f6\\u00dfe", "a": "die größe", "b": "see {OLD}.", "id": "1"}}'
    assert ids.rewrite(text) == (
        f'{{"größe": "a\\"b", "a": "die größe", "b": "see {NEW}.", "id": "1"}}'
    )
    assert ids.rewrite('{"toUserId":"ada","projectId":"ada"}') == (
        '{"toUserId":"eve","projectId":"ada"}'
    )


def test_an_unrelated_session_in_the_same_place_of_a_list_is_not_learned():
    ids = IdMap()
    ids.learn([{"sessionId": "old", "title": "T"}], [{"sessionId": "another", "title": "T"}])
    assert ids.ids == {}
