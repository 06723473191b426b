"""Writes `datasets/cards/`: pictures of signs, each with 16 questions whose answers are known by construction."""

import argparse
import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

SIZE = (1536, 768)
COLOURS = {"red": "#d62020", "green": "#1fa03a", "blue": "#1f4fd6", "purple": "#8a2be2"}
BACKGROUNDS = {"white": "#ffffff", "yellow": "#ffe94d", "pink": "#ffc0d8"}
SHAPES = ["circle", "square", "triangle"]
# Each kind of word is printed smaller than the one before, so the last ones need more pixels.
WORDS = {
    "headline": (150, ["OPEN", "SALE", "EXIT", "STOP"]),
    "animal": (44, ["horse", "tiger", "rabbit", "camel"]),
    "city": (20, ["Paris", "Tokyo", "Cairo", "Lima"]),
    "fruit": (12, ["apple", "lemon", "mango", "cherry"]),
}
COUNTS = ["one", "two", "three"]


@dataclass(frozen=True)
class Card:
    background: str
    colour: str
    shape: str
    count: int
    words: dict[str, str]


def deal(source: random.Random, values: list[Any], count: int) -> list[Any]:
    """`count` of the values in a seeded order, each as often as any other, give or take one."""
    dealt = (values * count)[:count]
    source.shuffle(dealt)
    return dealt


def deal_cards(source: random.Random, count: int) -> list[Card]:
    facts = [deal(source, list(values), count) for values in (BACKGROUNDS, COLOURS, SHAPES, range(1, 4))]
    words = {kind: deal(source, options, count) for kind, (_, options) in WORDS.items()}
    return [
        Card(background, colour, shape, shapes, {kind: words[kind][place] for kind in WORDS})
        for place, (background, colour, shape, shapes) in enumerate(zip(*facts, strict=True))
    ]


def draw(card: Card) -> Image.Image:
    picture = Image.new("RGB", SIZE, BACKGROUNDS[card.background])
    pen = ImageDraw.Draw(picture)
    for place in range(card.count):
        left, top, side = 120 + 440 * place, 260, 300
        corners = (left, top, left + side, top + side)
        if card.shape == "circle":
            pen.ellipse(corners, fill=COLOURS[card.colour])
        elif card.shape == "square":
            pen.rectangle(corners, fill=COLOURS[card.colour])
        else:
            points = [(left + side // 2, top), (left, top + side), (left + side, top + side)]
            pen.polygon(points, fill=COLOURS[card.colour])
    places = {"headline": (120, 40), "animal": (120, 640), "city": (640, 655), "fruit": (1160, 660)}
    for kind, (height, _) in WORDS.items():
        pen.text(places[kind], card.words[kind], fill="black", font=ImageFont.load_default(height))
    return picture.quantize(32, dither=Image.Dither.NONE)


def row(card: Card, name: str, source: random.Random, truths: list[bool]) -> dict[str, Any]:
    """Each fact is asked for as a choice, and then a value of it is put as a yes/no question."""
    facts = {
        "background": (card.background, list(BACKGROUNDS), "What colour is the background?", "Is the background {}?"),
        "colour": (card.colour, list(COLOURS), "What colour are the shapes?", "Are the shapes {}?"),
        "shape": (card.shape, SHAPES, "Which shape is shown?", "Is there a {}?"),
        "count": (COUNTS[card.count - 1], COUNTS, "How many shapes are there?", "Is the number of shapes {}?"),
    }
    for kind, (_, options) in WORDS.items():
        facts[kind] = (card.words[kind], options, f"Which {kind} is written in the picture?", "Is the word {} written?")
    questions: dict[str, Any] = {}
    expected: dict[str, Any] = {}
    for (fact, (value, options, which, whether)), is_true in zip(facts.items(), truths, strict=True):
        questions[fact] = {"type": "choice", "instructions": which, "criteria": dict.fromkeys(options)}
        expected[fact] = value
        claimed = value if is_true else source.choice([option for option in options if option != value])
        questions[f"is_{fact}"] = {"type": "noul", "instructions": whether.format(claimed)}
        expected[f"is_{fact}"] = is_true
    return {"id": name, "images": [f"{name}.png"], "questions": questions, "expected": expected}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--states", type=int, default=36)
    parser.add_argument("--out", type=Path, default=Path("datasets/cards"))
    arguments = parser.parse_args()
    source = random.Random(arguments.seed)
    arguments.out.mkdir(parents=True, exist_ok=True)
    cards = deal_cards(source, arguments.states)
    truths = [deal(source, [True, False], arguments.states) for _ in range(4 + len(WORDS))]
    with (arguments.out / "cards.jsonl").open("w") as rows:
        for place, card in enumerate(cards):
            name = f"card-{place:03}"
            draw(card).save(arguments.out / f"{name}.png", optimize=True)
            print(json.dumps(row(card, name, source, [of_fact[place] for of_fact in truths])), file=rows)


if __name__ == "__main__":
    main()
