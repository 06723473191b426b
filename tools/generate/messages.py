"""Short messages to a shop, for the quickstart. A model of 360M parameters can answer their questions."""

from collections.abc import Mapping

from .dice import Dice
from .domain import Domain
from .fact import choice, noul, score
from .prose import paragraph, sentence

# One wording each, so that every question recurs and can be prepared.
FACTS = (
    choice("product", "Which product is the message about?", "the product is a {}", "laptop, camera, bicycle, jacket"),
    choice("colour", "What colour is the product?", "the product is {}", "red, blue, green, black"),
    choice("wants", "What does the customer want?", "the customer wants a {}", "refund, replacement, discount"),
    choice("payment", "How did the customer pay?", "it was paid for by {}", "card, cash, PayPal"),
    choice("recipient", "Who was the gift for?", "it was for a {}", "mother, brother, daughter, friend"),
    choice("contact", "How does the customer want to be contacted?", "the reply goes by {}", "email, phone, letter"),
    noul("urgent", "Is the message urgent?", "this is urgent", "this is not urgent"),
    score("stars", "How many stars does the customer give?", "the rating is {}", "0 stars, 1 star, 2 stars"),
)

ORDER = (
    "I ordered a {colour} {product} for my {recipient} and paid by {payment}"
    "|I bought my {recipient} a {colour} {product} and paid by {payment}"
)
REST = (
    "I want a {wants}|please give me a {wants}",
    "reply by {contact}|contact me by {contact}",
    "I give you {stars}|you get {stars} from me",
    "{urgent}",
)


def write(words: Mapping[str, str], dice: Dice) -> str:
    fault = sentence("it arrived broken|it came two weeks late|it was dirty", words, dice)
    return f"{sentence(ORDER, words, dice)} {fault} {paragraph(REST, words, dice)}"


DOMAIN = Domain("messages", FACTS, write)
