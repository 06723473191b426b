"""Finds each peer's fastest settings, by changing one at a time."""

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
        seconds: dict[str, float] = {}

        def time(settings: Settings) -> float:
            # Batches that hold the whole request are all the same.
            key = str(settings | {"ubatch": min(int(settings.get("ubatch", 0)), request.tokens)})
            if key not in seconds:
                with self.engines.peer(peer, model, form, [request], settings) as worker:
                    worker.ask(request.opening(WARM_UP_TOKENS))
                    tries = [worker.ask(request).seconds]
                    while sum(tries) < LEAST_SECONDS:
                        tries.append(worker.ask(request).seconds)
                seconds[key] = min(tries)
                progress(f"  tuning {peer.name}, {worker.settings}: {request.tokens / min(tries):.1f} tokens/s")
            return seconds[key]

        for name, values in choices.items():
            best = min((best | {name: value} for value in values), key=time)
        return best
