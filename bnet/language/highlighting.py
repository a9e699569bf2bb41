"""A Pygments lexer for the language."""

from pygments.lexer import RegexLexer, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text, Whitespace

from bnet.language.tokens import OTHER_WORDS, STATEMENT_WORDS
from bnet.variables import BOOLEAN

_WORD_END = r"(?!\.?\w)"


class BnLexer(RegexLexer):
    """Colours `.bn` text. Any word before a bracket counts as a function, so a new distribution needs no entry."""

    name = "bnet"
    aliases = ("bn", "bnet")
    filenames = ("*.bn",)

    tokens = {  # noqa: RUF012
        "root": [
            (r"\s+", Whitespace),
            (r"#.*", Comment.Single),
            (r'"(?:[^"\\\n]|\\.)*"?', String.Double),
            (r"\.\.", Operator),
            (r"(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?%?", Number),
            (words(STATEMENT_WORDS + OTHER_WORDS, suffix=_WORD_END), Keyword),
            (words(BOOLEAN, suffix=_WORD_END), Keyword.Constant),
            (r"\w+(?=\s*\()", Name.Builtin),
            (r"\w+(?:\.\w+)*", Name),
            (r"[-+*/^%=!<>~|?¬∧∨]+", Operator),
            (r"[()\[\]{},;:]", Punctuation),
            (r".", Text),
        ]
    }
