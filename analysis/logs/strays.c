// A member that waits on the whole job's group, while the rest of its own small group wait there for it.
#include "analysis/logs/diagnosis.h"

// Unless a gather shows it, the least that holds the members and divides the world. 0 if it may be the world's.
static int likely_size(const LogDiagnosis *logs, const TimedOutGroup *party) {
    int size = group_size_shown(party->stances.items);
    if (size || !party->spacing.is_subgroup) {
        return size;
    }
    for (size = party->size; size < logs->world && logs->world % size;) {
        size++;
    }
    return size;
}

static bool is_at_one_number(const TimedOutGroup *party) {
    vec_each (stance, &party->stances) {
        if (stance->sequence != party->stances.items->sequence) {
            return false;
        }
    }
    return true;
}

static bool has_stance(const TimedOutGroup *party, int rank) {
    vec_each (stance, &party->stances) {
        if (stance->rank == rank) {
            return true;
        }
    }
    return false;
}

static void find_stray_of(LogDiagnosis *logs, const TimedOutGroup *small, const TimedOutGroup *whole) {
    int size = likely_size(logs, small);
    if (whole->size != logs->world || size < 4 || size >= logs->world || small->stances.count + 1 != (size_t)size) {
        return;
    }
    Ranks members = {0};
    Ranks strays = {0};
    for (int member = 0; member < size; member++) {
        int rank = spacing_rank(&small->spacing, member);
        vec_push(&members, rank);
        if (has_stance(whole, rank)) {
            vec_push(&strays, rank);
        }
    }
    if (strays.count == 1 && !has_stance(small, strays.items[0])) {
        Finding *finding = add_finding(logs, FINDING_MISSING_COLLECTIVE, strays, NULL, small->stances.items);
        finding->message = report_text(
            logs->report, "rank %d waits in the whole job's %s, while the rest of its group wait for it in %s",
            finding->culprits.items[0], describe_shared_call(logs, whole->stances.items).text,
            describe_shared_call(logs, small->stances.items).text);
        finding->advice = "It skipped its group's collective, or made the two calls in the other order. Look for a "
                          "branch that only this rank takes.";
        report_note(logs->report, "No line lists that group's members. They are taken to be %s.",
                    ranks_phrase(&members).text);
    } else {
        vec_free(&strays);
    }
    vec_free(&members);
}

void find_straying_member(LogDiagnosis *logs) {
    const TimedOutGroup *parties = logs->parties.items;
    if (logs->parties.count == 2 && !logs->ranks_collide && is_at_one_number(&parties[0]) &&
        is_at_one_number(&parties[1]) && parties[0].stances.count + parties[1].stances.count == (size_t)logs->world) {
        bool first_is_larger = parties[0].stances.count > parties[1].stances.count;
        find_stray_of(logs, &parties[first_is_larger], &parties[!first_is_larger]);
    }
}
