"""mapkit works without scikit-learn, and says what `mapkit.sklearn` needs."""

from common import run_python


def test_mapkit_does_not_import_scikit_learn():
    script = "import sys; from mapkit import *; print('sklearn' in sys.modules)"
    assert run_python(script) == "False\n"


def test_a_missing_scikit_learn_is_named_with_its_extra():
    script = """
        import sys
        sys.modules["sklearn"] = None
        try:
            import mapkit.sklearn
        except ImportError as error:
            print(error)
    """
    expected = "mapkit.sklearn needs scikit-learn: install mapkit's extra 'sklearn'\n"
    assert run_python(script) == expected
