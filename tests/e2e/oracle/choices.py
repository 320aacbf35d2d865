"""Every way in which `maybe` and `any_order` can fall, as programs without choices, branches or loops."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import permutations

from .syntax import Statement


class Undrawn(Exception):
    def __init__(self, choice, odds):
        self.choice, self.odds = choice, odds


class Unroller:
    """Spells out one rank's program under the draws so far, and raises Undrawn if it needs another."""

    def __init__(self, schedule, rank, draws):
        self.rank, self.draws = rank, draws
        self.variables = {"rank": rank, "world": len(schedule.ranks)}
        self.groups = [name for name, group in schedule.groups.items() if rank in group.members]
        self.visits = Counter()

    def draw(self, s, odds):
        self.visits[s.line] += 1
        choice = (s.line, self.visits[s.line], None if s.same else self.rank)
        if choice not in self.draws:
            raise Undrawn(choice, odds)
        return self.draws[choice]

    def thread(self, statements):
        steps = []
        for step in self.block(statements):
            steps.append(step)
            if step.verb == "exit":
                break
        return tuple(steps)

    def block(self, statements):
        for s in statements:
            yield from self.statement(s)

    def statement(self, s):
        match s.verb:
            case "if":
                yield from self.block(s.body if eval(s.name, self.variables) else s.otherwise)
            case "maybe":
                taken = self.draw(s, {True: Fraction(s.name), False: 1 - Fraction(s.name)})
                yield from self.block(s.body if taken else s.otherwise)
            case "any_order":
                orders = list(permutations(s.body))
                yield from self.block(self.draw(s, dict.fromkeys(orders, Fraction(1, len(orders)))))
            case "do" | "repeat":
                yield from self.block(s.body * int(s.name or 1))
            case "for":
                variable, _, bounds = s.name.split()
                first, last = map(int, bounds.split(".."))
                for value in range(first, last + 1):
                    self.variables[variable] = value
                    yield from self.block(s.body)
            case "lock":
                yield Statement("acquire", s.name)
                yield from self.block(s.body)
                yield Statement("release", s.name)
            case "thread":
                yield replace(s, body=self.thread(s.body))
            case "batch":
                yield replace(s, body=tuple(self.block(s.body)))
            case "destroy":
                for name in [s.group] if s.group else self.groups[::-1]:
                    self.groups.remove(name)
                    yield replace(s, group=name)
            case _:
                yield replace(s, peer=eval(s.peer, self.variables)) if isinstance(s.peer, str) else s


def unusual(value, odds):
    """How often a draw departs from the likelier branch, or from taking the first statement that is left."""
    if isinstance(value, bool):
        return value != (odds[True] > odds[False])
    return sum(s.line != min(later.line for later in value[k:]) for k, s in enumerate(value))


def outcomes(schedule, draws=None, probability=Fraction(1), deviations=0):
    """Yields each rank's steps, with their probability and the number of unusual draws."""
    draws = draws or {}
    try:
        programs = [Unroller(schedule, rank, draws).thread(schedule.program) for rank in schedule.ranks]
    except Undrawn as undrawn:
        for value, odds in undrawn.odds.items():
            if odds:
                more = {**draws, undrawn.choice: value}
                yield from outcomes(schedule, more, probability * odds, deviations + unusual(value, undrawn.odds))
    else:
        yield programs, probability, deviations
