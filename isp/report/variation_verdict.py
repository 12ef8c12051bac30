"""The headline of `isp vary`: the decision, its cost, what it rests on, and what would change it."""

from collections.abc import Iterable, Mapping

from isp.io.spelling import listed
from isp.report.tables import percent
from isp.studies.variation.results import Variation
from isp.studies.variation.rivals import RIVALS
from isp.studies.variation.tiers import TIERS, fewest_units, is_shown, yield_interval

_MOST_NAMED = 5


def verdict(variation: Variation) -> str:
    """Return the headline as one paragraph."""
    parts = _answer, _counts, _doubts, _with_less, _scenes, _outliers
    sentences = [sentence for part in parts for sentence in part(variation)]
    if variation.left_out:
        sentences += [f"The yield leaves out {variation.left_out} that could not be studied: see the errors."]
    if variation.illustrative:
        sentences += ["This is for illustrative tolerances, not for your sensor."]
    return " ".join(sentences)


def _answer(variation: Variation) -> list[str]:
    tier, cost = variation.tier, variation.costs[variation.tier]
    if variation.decision == "neither":
        return ["Even per-unit calibration is not enough."]
    if variation.decision == "undecided":
        return ["Undecided: too few units to tell."]
    if tier == "golden":
        return ["One golden calibration is enough.", "It takes no shots and no bytes of a unit."]
    claim = "needed" if variation.open_tiers[0] == tier else "enough"
    shots = f"{cost['shots']} shot{'s' * (cost['shots'] > 1)}"
    return [
        f"{tier.capitalize()} calibration is {claim}.",
        f"It takes {shots} and {cost['bytes']:,} bytes a unit.",
    ]


def _counts(variation: Variation) -> list[str]:
    count, counts = len(variation.sound), []
    for tier, passed in zip(TIERS, variation.passed, strict=True):
        interval = " to ".join(map(percent, yield_interval(passed, count)))
        counts.append(
            f"{passed} of {count} with {tier}" + f" (95% interval {interval})" * (tier == variation.tier)
        )
    return [
        f"{variation.min_yield * 100:g}% of units must be within the budget.",
        f"Within it are {listed(counts)}.",
    ]


def _doubts(variation: Variation) -> list[str]:
    if variation.decision == "neither":
        return []
    if not variation.is_shown:
        fewest = fewest_units(variation.min_yield)
        advice = (
            "Add units" if len(variation.sound) >= fewest else f"It takes {fewest} units even if all pass"
        )
        return [f"{advice}, to show that {variation.tier} reaches the yield."]
    cheaper = variation.open_tiers[: variation.open_tiers.index(variation.tier)]
    return [f"More units may show that {listed(cheaper, 'or')} is enough too."] * bool(cheaper)


def _with_less(variation: Variation) -> list[str]:
    if not variation.cheaper:
        tried = len({*variation.settings["awb"], *RIVALS})
        options = ["--no-refine"] * variation.variants[-1].refine
        options += ["--no-daylight"] * variation.tries_no_daylight
        also = f", nor does {' or '.join(options)}" * bool(options)
        return [f"None of {tried} estimators reaches it with less{also}."] * (variation.decision in TIERS[1:])
    now = variation.summaries[variation.deciding[TIERS.index(variation.tier)]]
    best, *others = variation.cheaper
    sentences = []
    # Keeping the estimator is the smallest change, so any way with it is named.
    for each in [best, *(other for other in others if other["awb"] == now["awb"])]:
        options = [f"--awb {each['awb']}"] * (each["awb"] != now["awb"])
        options += ["--no-refine"] * (now["refine"] and not each["refine"])
        options += ["--no-daylight"] * (variation.settings["daylight"] and not each["daylight"])
        count, errors = f"{each['passed']} of {len(variation.sound)}", (each["error"], now["error"]["mean"])
        verb = "would" if is_shown(each["passed"], len(variation.sound), variation.min_yield) else "may"
        sentences.append(
            f"With {' '.join(options)}, {each['calibration']} {verb} do ({count}), "
            + "at a mean error of {:.2f}° in place of {:.2f}°.".format(*errors)
        )
    return sentences


def _scenes(variation: Variation) -> list[str]:
    scenes, decision = variation.scenes, variation.decision
    others: dict[str, list[str]] = {}
    for name, group in scenes["groups"].items():
        if group["decision"] != decision:
            others.setdefault(group["decision"], []).append(name)
    findings = [f"{listed(names, 'or')} alone gives {other}" for other, names in others.items()]
    if not others and len(scenes["groups"]) > 1:
        findings.append("each kind alone gives the same")
    same = scenes["resampled"].get(decision, 0)
    if scenes["resampled"]:
        findings.append(f"{same:.0%} of resampled sets give the same")
    if others or (scenes["resampled"] and same < 0.95):
        outlook = f"Other scenes could change the decision: {'; '.join(findings)}."
    elif scenes["resampled"]:
        outlook = f"Other scenes of this sort would not change the decision: {'; '.join(findings)}."
    else:
        outlook = "That is too few to tell whether other scenes would change the decision."
    return [f"The study rests on {scenes['description']}.", outlook]


def _outliers(variation: Variation) -> list[str]:
    count = len(variation.broken)
    others = {name: traits for name, traits in variation.outliers.items() if name not in variation.broken}
    groups: dict[str, Mapping[str, Iterable[str]]] = {
        f"The yield leaves out {count} broken unit{'s' * (count > 1)}": variation.broken,
        "Other outliers" if count else "Outliers": others,
    }
    return [f"{title}: {_named(units)}." for title, units in groups.items() if units]


def _named(units: Mapping[str, Iterable[str]]) -> str:
    names = [f"{name} ({', '.join(traits)})" for name, traits in units.items()]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} more"]
    return listed(names)
