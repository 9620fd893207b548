"""Detects prompts with no topic, such as thanks and confirmations."""

from skillcull.core.search.text.mentions import has_name_syntax
from skillcull.core.search.text.tokenizer import extract_terms

SMALL_TALK_TERMS = frozenset(
    extract_terms(
        """about actually after again agree ahead all almost already also am another any anything
        appreciate approve aren awesome back bad because been before better bit both bye carry catch
        change come continue cool could couldn day did didn does doesn doing don done else enough
        exactly excellent fair far fine finish first forget get give go goes going gone good got
        great guess haha happen hello help helpful here hey hi hm hmm hold idea instead isn just
        keep know last later leave left let lgtm like little look lot make maybe mean meant mind
        more morning most move much never nevermind next nice no nope not nothing now off oh ok okay
        once one only oops other out over perfect proceed put quite rather ready really rest right
        said same say second see seem sense show so something sorry sound still stop sure take tell
        than thank their them then there these they thing think third those though thx time today
        told tomorrow too try ugh understand until up us very wait was wasn way well were whatever
        where who why won work would wrong y yeah yep yes yet"""
    )
)


def is_small_talk(prompt: str) -> bool:
    """Whether `prompt` has only `SMALL_TALK_TERMS`, and cannot be naming a skill."""
    return SMALL_TALK_TERMS.issuperset(extract_terms(prompt)) and not has_name_syntax(prompt)
