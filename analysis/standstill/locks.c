// Threads that wait for other threads of their rank, at a join or a lock.
#include "analysis/standstill/diagnosis.h"

static int compare_parked(const void *left, const void *right) {
    const ParkedThread *a = left;
    const ParkedThread *b = right;
    return a->rank != b->rank ? ORDER(a->rank, b->rank) : ORDER(a->thread, b->thread);
}

static const ParkedThread *parked_thread(const Diagnosis *diagnosis, int rank, int thread) {
    const Standstill *standstill = diagnosis->standstill;
    ParkedThread wanted = {.rank = rank, .thread = thread};
    return standstill->parked.count
               ? bsearch(&wanted, standstill->parked.items, standstill->parked.count, sizeof wanted, compare_parked)
               : NULL;
}

// The threads along the chain from this one, as bits. `*last` is where it ends or comes round.
static uint64_t chain_from(const Diagnosis *diagnosis, int rank, int thread, int *last) {
    uint64_t chain = 0;
    for (const ParkedThread *parked; !(chain >> thread & 1) && (parked = parked_thread(diagnosis, rank, thread));
         thread = parked->awaited) {
        chain |= (uint64_t)1 << thread;
    }
    *last = thread;
    return chain;
}

bool add_parked_rows(const Diagnosis *diagnosis, Finding *finding, int rank, int thread) {
    const Schedule *schedule = diagnosis->schedule;
    uint64_t chain = chain_from(diagnosis, rank, thread, &thread);
    for (uint64_t rest = chain; rest; rest &= rest - 1) {
        const ParkedThread *parked = parked_thread(diagnosis, rank, __builtin_ctzll(rest));
        Phrase waiter = describe_thread(schedule, parked->thread);
        Phrase other = describe_thread(schedule, parked->awaited);
        Phrase action = parked->lock == NONE ? phrase("%s joins %s", waiter.text, other.text)
                                             : phrase("%s wants lock %.30s, held by %s", waiter.text,
                                                      schedule->locks.items[parked->lock], other.text);
        finding_add_row(diagnosis->report, finding, rank, action.text, parked->site);
    }
    return chain != 0;
}

void explain_thread_circles(const Diagnosis *diagnosis) {
    Report *report = diagnosis->report;
    Finding *finding = NULL;
    vec_each (parked, &diagnosis->standstill->parked) {
        int last = NONE;
        uint64_t chain = chain_from(diagnosis, parked->rank, parked->thread, &last);
        if (last != parked->thread || __builtin_ctzll(chain) != last) {
            continue;
        }
        finding = finding ? finding : report_add(report, FINDING_CYCLE, parked->since);
        add_parked_rows(diagnosis, finding, parked->rank, parked->thread);
        vec_push(&finding->waiting, parked->rank);
    }
    if (!finding) {
        return;
    }
    ranks_tidy(&finding->waiting);
    vec_each (row, &finding->rows) {
        CycleEdge edge = {.operation = row->action, .site = row->site};
        ranks_add_all(&edge.ranks, &row->ranks);
        ranks_add_all(&edge.waits_for, &row->ranks);
        vec_push(&finding->edges, edge);
    }
    finding->heading = "Each waits for a thread that is itself waiting";
    finding->message =
        report_text(report, "the threads of %s wait for each other in a circle", ranks_phrase(&finding->waiting).text);
    finding->advice = "Take locks in one order in every thread, take none twice, and join no thread while holding a "
                      "lock that it needs.";
}
