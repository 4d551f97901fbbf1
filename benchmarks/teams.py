"""The team samplers beside the thesis's chain in torch, one chain at a time and 1,024 at once, on one thread.

All sample teams against one fixed team, under models fitted to the UCI matches. hardmode's time includes its burn-in
and thinning; the peers keep every step, and their burn-in is free.
"""

import time

import numpy as np
import torch
from measuring import DATA, note, parser, show, summary
from threadpoolctl import threadpool_limits

from hardmode.samplers.diagnostics import effective_sample_size
from hardmode.samplers.lineup_draws import Aim
from hardmode.samplers.teams import draw
from hardmode.samplers.win_models import NETWORK_FLOOR, PairModel
from hardmode.trainer.matches.fitting import fit_win_model
from hardmode.trainer.matches.logs import read_matches

BETAS, SEEDS, DRAWS = (1, 10, 50), range(3), 200_000
PEER_STEPS = {1: 30_000, 1024: 1500}
BURN_IN = 500


def torch_score(model):
    """The same model on 0/1 vectors, as the thesis feeds its network."""

    def tensors(*names):
        return [torch.tensor(getattr(model, name), dtype=torch.float32) for name in names]

    if isinstance(model, PairModel):
        strengths, synergies, counters = tensors("strengths", "synergies", "counters")
        pairs = ((synergies + counters) / 2).T
        return lambda ours, theirs: ((ours - theirs) * torch.addmm(strengths, ours + theirs, pairs)).sum(1).sigmoid()
    first, first_bias, second, second_bias, last = tensors("first", "first_bias", "second", "second_bias", "last")

    def score(ours, theirs):
        orders = torch.cat([torch.cat([ours, theirs], 1), torch.cat([theirs, ours], 1)])
        hidden = torch.addmm(first_bias, orders, first.flatten(0, 1)).relu_()
        forward, backward = (torch.addmm(second_bias, hidden, second.T).relu_() @ last).chunk(2)
        return NETWORK_FLOOR + (1 - 2 * NETWORK_FLOOR) * (forward - backward).sigmoid()

    return score


@torch.inference_mode()
def thesis_chains(model, against, beta, chains, seed):
    """Swap a uniform hero of the team for a uniform free one. Return the scores (chains, steps) and the CPU time."""
    torch.manual_seed(seed)
    heroes, size, score = len(model.roster), model.size, torch_score(model)
    pool = torch.tensor([hero for hero in range(heroes) if hero not in against])
    decks = pool[torch.rand(chains, len(pool)).argsort()]  # the team first, then the bench
    theirs = torch.zeros(chains, heroes).index_fill_(1, torch.tensor(against), 1)
    steps = BURN_IN + PEER_STEPS[chains]
    current, trace = score(torch.zeros(chains, heroes).scatter_(1, decks[:, :size], 1), theirs), []
    for step in range(steps):
        if step == BURN_IN:
            started, trace = time.process_time(), []
        leaving, joining = torch.randint(size, (chains, 1)), torch.randint(size, len(pool), (chains, 1))
        old, new = decks.gather(1, leaving), decks.gather(1, joining)
        proposed = score(torch.zeros(chains, heroes).scatter_(1, decks[:, :size].scatter(1, leaving, new), 1), theirs)
        taken = torch.rand(chains) < (proposed / current) ** beta
        decks.scatter_(1, leaving, torch.where(taken[:, None], new, old))
        decks.scatter_(1, joining, torch.where(taken[:, None], old, new))
        trace.append(current := torch.where(taken, proposed, current))
    return torch.stack(trace, 1).numpy(), time.process_time() - started


def measure(model, beta):
    rates, means = {"hardmode": [], "one_chain": [], "batched": []}, {}
    for seed in SEEDS:
        against = np.random.default_rng(seed).choice(len(model.roster), model.size, replace=False).tolist()
        draw(model, None, None, 10, seed, Aim(beta), [[], against], [])
        started = time.process_time()
        drawn = draw(model, None, None, DRAWS, seed, Aim(beta), [[], against], [])
        seconds = time.process_time() - started
        rates["hardmode"].append(drawn.diagnose()["ess"] / seconds)
        means["hardmode"] = round(float(drawn.scores.mean()), 4)
        for name, chains in (("one_chain", 1), ("batched", 1024)):
            trace, seconds = thesis_chains(model, against, beta, chains, seed)
            rates[name].append(effective_sample_size(trace) / seconds)
            means[name] = round(float(trace.mean()), 4)
    figures = {name: summary(each) for name, each in rates.items()} | {"method": drawn.method, "last_means": means}
    note(type(model).__name__, beta, figures)
    return figures


def main():
    options = parser(__doc__).parse_args()
    matches = read_matches(DATA / "dota2/dota2Train.csv.gz")
    models = {kind: fit_win_model(matches, kind, 0)[0] for kind in ("network", "pairs")}
    torch.set_num_threads(1)
    threadpool_limits(1)
    figures = {f"{kind}_beta_{beta}": measure(model, beta) for kind, model in models.items() for beta in BETAS}
    ratios = {
        f"{case}_{peer}": round(one["hardmode"]["median"] / one[peer]["median"], 1)
        for case, one in figures.items()
        for peer in ("one_chain", "batched")
    }
    show({"ratios": ratios, "effective_samples_per_second": figures}, options.json)


if __name__ == "__main__":
    main()
