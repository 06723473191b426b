"""Finds each peer's fastest settings, by changing one at a time."""

from contextlib import ExitStack
from dataclasses import dataclass, field

from engines import WARM_UP_TOKENS, Engines
from peers import Choices, Peer, Settings
from protocol import Request
from report import progress

# Enough tokens for the products with the weights to run at their full speed.
WEIGHT_TUNING_TOKENS = 256
# A short prompt is tried again until this much time has gone, since one try says little.
LEAST_SECONDS = 3.0


@dataclass
class Tuner:
    engines: Engines
    each_row: bool = False
    # The peer that was fastest in the last row. It decides the result, so it is tuned for each model too.
    leader: str | None = None
    found: dict[tuple[object, ...], Settings] = field(default_factory=dict)

    def best(self, peer: Peer, model: str, form: str, request: Request) -> Settings:
        """Settings are tuned once for each file and once for each length, or else for each row."""
        short = request if self.each_row else request.opening(WEIGHT_TUNING_TOKENS)
        for_weights = (peer.name, model, form, short.tokens)
        scope = (model, form) if self.each_row else (model,) if peer.name == self.leader else ()
        for_length = (peer.name, request.tokens, *scope)
        settings = peer.defaults
        for key, choices, trial in ((for_weights, peer.by_weights, short), (for_length, peer.by_length, request)):
            if key not in self.found:
                self.found[key] = self.descend(peer, model, form, trial, settings, choices)
            settings = settings | {name: self.found[key][name] for name in choices}
        return settings

    def descend(
        self, peer: Peer, model: str, form: str, request: Request, best: Settings, choices: Choices
    ) -> Settings:
        for name, values in choices.items():
            candidates = [best | {name: value} for value in values]
            # Batches that hold the whole request are all the same, so the first of them stands for the rest.
            by_effect = {
                str(settings | {"ubatch": min(int(settings.get("ubatch", 0)), request.tokens)}): settings
                for settings in reversed(candidates)
            }
            best = self.fastest(peer, model, form, request, list(by_effect.values()))
        return best

    def fastest(self, peer: Peer, model: str, form: str, request: Request, candidates: list[Settings]) -> Settings:
        """The candidates take turns, so that a slow spell of the machine meets them all."""
        if len(candidates) == 1:
            return candidates[0]
        with ExitStack() as stack:
            workers = [stack.enter_context(self.engines.peer(peer, model, form, [request], one)) for one in candidates]
            for worker in workers:
                worker.ask(request.opening(WARM_UP_TOKENS))
            rounds: list[list[float]] = []
            while sum(map(sum, rounds)) < LEAST_SECONDS * len(workers):
                rounds.append([worker.ask(request).seconds for worker in workers])
        least = [min(tries) for tries in zip(*rounds, strict=True)]
        for worker, seconds in zip(workers, least, strict=True):
            progress(f"  tuning {peer.name}, {worker.settings}: {request.tokens / seconds:.1f} tokens/s")
        return candidates[least.index(min(least))]
