// Stack dumps: the process that is somewhere else than most. One moment does not show that it is stuck there.
#include "analysis/logs/diagnosis.h"

static Ballots cast_stacks(const LogDiagnosis *logs) {
    Ballots ballots = {0};
    Map seen = {0};
    for_each_clue(clue, logs) {
        size_t known = seen.count;
        uint64_t process =
            clue->rank == NONE ? hash_mix((uintptr_t)clue->path) + (uint64_t)clue->pid : (uint64_t)clue->rank;
        // Once a job has failed, only py-spy shows where a rank was before that.
        bool telling = clue->certain || (!logs->failed && clue->rank != NONE);
        if (clue->kind == CLUE_STACK && telling && (size_t)map_number(&seen, process) == known) {
            uint64_t place = clue->site ? hash_mix((uintptr_t)clue->site->file) + (uint64_t)clue->site->line : 0;
            place = hash_mix(place) + (uintptr_t)clue->text;
            vec_push(&ballots, (Ballot){clue->rank, hash_mix(place) + (uintptr_t)clue->op_name, clue});
        }
    }
    map_free(&seen);
    return ballots;
}

static Phrase describe_place(const Clue *stack) {
    Phrase site = describe_site(stack->site);
    if (stack->op_name) {
        return phrase("in %s at %s", describe_call(stack).text, site.text);
    }
    return stack->text ? phrase("in %s at %s", stack->text, site.text) : phrase("at %s", site.text);
}

static Phrase describe_voters(const Ranks *ranks, const Ballot *example, size_t count) {
    const Clue *stack = example->subject;
    if (ranks->count == count) {
        return phrase("%s %s", ranks_phrase(ranks).text, ranks_agree(ranks, "is", "are"));
    }
    return count == 1 ? phrase("process %d is", stack->pid)
                      : phrase("process %d and %zu more are", stack->pid, count - 1);
}

// One that waits for its GPU may be waiting for its peers, and so is one in a collective while most are in none.
static bool only_waits(const Clue *stack, const Clue *usual) {
    return stack->awaits_gpu || (stack->op_name && (!usual->op_name || usual->awaits_gpu));
}

static Ballots without_waiters(const Ballots *ballots, const Ballot *usual) {
    Ballots kept = {0};
    vec_each (ballot, ballots) {
        if (ballot->choice == usual->choice || !only_waits(ballot->subject, usual->subject)) {
            vec_push(&kept, *ballot);
        }
    }
    return kept;
}

static void explain_stacks(LogDiagnosis *logs, const Ballots *ballots, const Poll *poll, bool named) {
    const Clue *usual = poll->usual->subject;
    const Clue *odd = poll->odd->subject;
    size_t like_odd = 0;
    vec_each (ballot, ballots) {
        like_odd += ballot->choice == poll->odd->choice;
        named &=
            ballot->choice == poll->usual->choice || ballot->rank == NONE || !is_waiting(&logs->accounts[ballot->rank]);
    }
    if (logs->failed && !named) {
        return;
    }
    bool both_call = usual->op != OP_OTHER && odd->op != OP_OTHER;
    bool numbered = poll->like_usual.count + poll->dissenting.count == ballots->count;
    Finding *finding =
        add_finding(logs, both_call && usual->op != odd->op ? FINDING_OP_MISMATCH : FINDING_MISSING_COLLECTIVE,
                    poll_culprits(poll, named), numbered ? NULL : &(Ranks){0}, NULL);
    finding->heading = "Where each main thread is";
    finding->message =
        report_text(logs->report, "%s %s, while %s %s", describe_voters(&poll->like_odd, poll->odd, like_odd).text,
                    describe_place(odd).text, describe_voters(&poll->like_usual, poll->usual, poll->agreeing).text,
                    describe_place(usual).text);
    finding->advice = report_text(
        logs->report, "%s%s",
        both_call ? "Unless they are in different groups, these calls meet each other. Find the branch that only some "
                    "ranks take."
        : odd->awaits_gpu
            ? "A rank that waits for its GPU may only be waiting for a collective, as the others are. The cause may be "
              "on any of them."
            : "Find out what the process that is in no collective waits for. On NCCL, a rank that waits for its "
              "peers often stands in .item(), .cpu() or backward() and not in the collective itself; py-spy's --native "
              "shows that.",
        numbered ? "" : " To see ranks, name each dump as rank3.txt, or use py-spy's --locals.");
}

void find_odd_stacks(LogDiagnosis *logs) {
    Ballots ballots = cast_stacks(logs);
    Poll poll = poll_of(&ballots);
    if (poll.odd) {
        Ballots telling = without_waiters(&ballots, poll.usual);
        Poll narrow = poll_of(&telling);
        bool named = narrow.odd && poll_decides(&poll, logs->world);
        explain_stacks(logs, named ? &telling : &ballots, named ? &narrow : &poll, named);
        poll_free(&narrow);
        vec_free(&telling);
    } else if (poll.usual && !logs->failed) {
        logs->report->summary = report_text(logs->report, "%s %s, which singles out no rank",
                                            describe_voters(&poll.like_usual, poll.usual, poll.agreeing).text,
                                            describe_place(poll.usual->subject).text);
    }
    poll_free(&poll);
    vec_free(&ballots);
}
