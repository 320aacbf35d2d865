// Finds the ranks that differ from most.
#include "analysis/logs/diagnosis.h"

// The earliest of the most common choice, leaving out that of `except`.
static const Ballot *most_common(const Ballots *ballots, const Ballot *except) {
    Map counts = {0};
    const Ballot *best = NULL;
    vec_each (ballot, ballots) {
        map_put(&counts, ballot->choice, MAX(map_get(&counts, ballot->choice), 0) + 1);
    }
    vec_each (ballot, ballots) {
        if ((!except || ballot->choice != except->choice) &&
            (!best || map_get(&counts, ballot->choice) > map_get(&counts, best->choice))) {
            best = ballot;
        }
    }
    map_free(&counts);
    return best;
}

Poll poll_of(const Ballots *ballots) {
    Poll poll = {.usual = most_common(ballots, NULL), .voters = ballots->count};
    poll.odd = poll.usual ? most_common(ballots, poll.usual) : NULL;
    vec_each (ballot, ballots) {
        bool agrees = poll.usual && ballot->choice == poll.usual->choice;
        poll.agreeing += agrees;
        if (ballot->rank != NONE) {
            vec_push(agrees ? &poll.like_usual : &poll.dissenting, ballot->rank);
        }
        if (ballot->rank != NONE && poll.odd && ballot->choice == poll.odd->choice) {
            vec_push(&poll.like_odd, ballot->rank);
        }
    }
    ranks_tidy(&poll.like_usual);
    ranks_tidy(&poll.like_odd);
    ranks_tidy(&poll.dissenting);
    return poll;
}

bool poll_decides(const Poll *poll, int size) {
    // A narrow lead among the few ranks that are in the log says little about the rest.
    bool representative = 2 * poll->agreeing > (size_t)size || poll->agreeing >= 3 * (poll->voters - poll->agreeing);
    return poll->odd && 2 * poll->agreeing > poll->voters && representative;
}

Ranks poll_culprits(const Poll *poll, bool named) {
    Ranks culprits = {0};
    if (named) {
        ranks_add_all(&culprits, &poll->dissenting);
    }
    return culprits;
}

void poll_free(Poll *poll) {
    vec_free(&poll->like_usual);
    vec_free(&poll->like_odd);
    vec_free(&poll->dissenting);
}

void word_mismatch(LogDiagnosis *logs, Finding *finding, const char *odd, const char *usual, const Poll *poll) {
    finding->message =
        report_text(logs->report, "%s %s %s where %s %s %s%s", ranks_phrase(&poll->like_odd).text,
                    ranks_agree(&poll->like_odd, "calls", "call"), odd, ranks_phrase(&poll->like_usual).text,
                    ranks_agree(&poll->like_usual, "calls", "call"), usual,
                    finding->culprits.count ? "" : "; no majority shows which is right");
}
