"""`convert` and `shrink` on the recorder's files."""

import re
from pathlib import Path

CORPUS = Path(__file__).parent / "corpus"


def gist(answer):
    return answer["verdict"], [(finding["kind"], finding["culprits"]) for finding in answer["findings"]]


def test_a_sound_run_folds_and_keeps_its_time(lockstep, record):
    folder = record(CORPUS / "rank0_eval_fixed.py", 2).folder
    for flags in ([], ["--set", "world=4"]):
        text = lockstep("convert", folder, *flags).stdout
        before, after = lockstep.run(folder, *flags), lockstep.run("-", stdin=text)
        assert (after["total_us"], after["ranks"]) == (before["total_us"], before["ranks"])
        assert "measured=" in text
        assert text.count("all_gather") == 1


def test_a_hang_is_kept_shrunk_and_mended(lockstep, record):
    folder = record(CORPUS / "rank0_eval.py", 3, hangs=True).folder
    text = lockstep("convert", folder).stdout
    wanted = ("fail", [("op-mismatch", [0])])
    assert gist(lockstep.check(folder)) == gist(lockstep.check("-", stdin=text)) == wanted
    assert gist(lockstep.check("-", stdin=lockstep("shrink", folder).stdout)) == wanted

    sites = "|".join(re.findall(r'site (\w+) = .* in="evaluate"', text))
    mended = re.sub(rf"(?m)^ended .*|broadcast [^{{}}\n]* at=({sites})\b|barrier at=\w+", "", text)
    assert lockstep.check("-", stdin=mended)["verdict"] == "ok"
