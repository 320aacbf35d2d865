// Ranks that wait for each other in a circle.
#include "analysis/standstill/diagnosis.h"

// What a circle is made of, which decides the advice.
typedef struct {
    bool kinds[MEET_LEAVE + 1];
    bool has_collective, has_message, has_threads;
    Time since;
} Makeup;

static void add_edges(const Diagnosis *diagnosis, const Circle *circle, Finding *finding, Makeup *makeup) {
    Map edge_of_gathering = {0};
    vec_each (step, &circle->edges) {
        const Gathering *gathering = gathering_at(diagnosis, step->at);
        const Attendee *attendee = attendee_of(diagnosis, step->at);
        size_t index = map_number(&edge_of_gathering, step->at.gathering);
        if (index == finding->edges.count) {
            vec_push(&finding->edges,
                     (CycleEdge){.operation = report_text(diagnosis->report, "%s",
                                                          describe_side(diagnosis, gathering, attendee).text),
                                 .group = gathering_group(diagnosis, gathering)->name,
                                 .site = attendee->operation.site});
        }
        vec_push(&finding->edges.items[index].ranks, attendee->rank);
        vec_push(&finding->waiting, attendee->rank);
        makeup->kinds[gathering->kind] = true;
        makeup->has_message |= is_message(attendee->operation.kind);
        makeup->has_collective |= !is_message(attendee->operation.kind);
        makeup->since = MAX(makeup->since, gathering->since);
    }
    vec_each (step, &circle->edges) {
        int index = map_get(&edge_of_gathering, step->blocked.gathering);
        if (index != NONE) {
            vec_push(&finding->edges.items[index].waits_for, attendee_of(diagnosis, step->blocked)->rank);
        }
    }
    vec_each (edge, &finding->edges) {
        ranks_tidy(&edge->ranks);
        ranks_tidy(&edge->waits_for);
    }
    vec_each (step, &circle->edges) {
        const CycleEdge *edge = &finding->edges.items[map_get(&edge_of_gathering, step->at.gathering)];
        const Attendee *attendee = attendee_of(diagnosis, step->at);
        Phrase action = phrase("%s on group %.40s, waiting for %s",
                               describe_side(diagnosis, gathering_at(diagnosis, step->at), attendee).text, edge->group,
                               ranks_phrase(&edge->waits_for).text);
        finding_add_row(diagnosis->report, finding, attendee->rank, action.text, attendee->operation.site);
        const Attendee *blocked = attendee_of(diagnosis, step->blocked);
        makeup->has_threads |=
            blocked->presence == PRESENCE_LATER && add_parked_rows(diagnosis, finding, blocked->rank, blocked->thread);
    }
    map_free(&edge_of_gathering);
    ranks_tidy(&finding->waiting);
}

static int compare_edges(const void *left, const void *right) {
    return ORDER(((const CycleEdge *)left)->ranks.items[0], ((const CycleEdge *)right)->ranks.items[0]);
}

static const char *advice_for(const Makeup *makeup) {
    bool first_use = makeup->kinds[MEET_SET_UP] || makeup->kinds[MEET_CONNECT];
    if (makeup->has_threads) {
        return "One thread waits for other ranks while a second, which those ranks need, waits for it. Do not hold a "
               "lock across a sync or a blocking call, and do not join a thread before its peers can finish.";
    }
    if (makeup->kinds[MEET_LEAVE]) {
        return "Destroy groups in the same order on every rank, or call destroy_process_group() once, with no "
               "argument.";
    }
    if (!makeup->has_collective) {
        return first_use ? "A pair's first message blocks the host until the peer has come, even with isend. Put the "
                           "sends and receives of an exchange into one batch_isend_irecv, or let even ranks send first "
                           "and odd ranks receive first."
                         : "Put the sends and receives of an exchange into one batch_isend_irecv, or let even ranks "
                           "send first and odd ranks receive first. If that is so already, a rank has skipped a send "
                           "or a receive.";
    }
    if (makeup->has_message) {
        return "Issue the messages and the collective in an order on which all ranks agree. If they do agree, a rank "
               "has skipped a call.";
    }
    return first_use ? "Use the groups in one order on every rank. A group's first operation blocks the host until all "
                       "its members have come, even with async_op=True."
                     : "Use the groups in one order on every rank. Each group's own sequence matches so far; it is the "
                       "order across groups that differs, or a rank has skipped a call.";
}

// A rank that skips a call falls out of step with the groups' order, and its total is then one short.
static void note_short_count(const Diagnosis *diagnosis, const Circle *circle) {
    vec_each (step, &circle->edges) {
        const Gathering *gathering = gathering_at(diagnosis, step->blocked);
        const Attendee *late = attendee_of(diagnosis, step->blocked);
        const Attendee *issuer = first_issuer(gathering);
        if (gathering->kind == MEET_COLLECTIVE && late->total != issuer->total) {
            report_note(diagnosis->report,
                        "In all, rank %d has %lld collectives on group %s and rank %d has %lld: one of them may have "
                        "skipped or added a call before the circle.",
                        late->rank, (long long)late->total, gathering_group(diagnosis, gathering)->name, issuer->rank,
                        (long long)issuer->total);
            return;
        }
    }
}

void explain_cycles(const Diagnosis *diagnosis) {
    Circles circles = standstill_circles(diagnosis->standstill);
    vec_each (circle, &circles) {
        Finding *finding = report_add(diagnosis->report, FINDING_CYCLE, 0);
        Makeup makeup = {0};
        add_edges(diagnosis, circle, finding, &makeup);
        vec_sort(&finding->edges, compare_edges);
        finding->since = makeup.since;
        finding->group = finding->edges.items[0].group;
        finding->heading = "Each waits for a rank that is itself waiting";
        finding->message = report_text(diagnosis->report, "%s %s in a circle", ranks_phrase(&finding->waiting).text,
                                       ranks_agree(&finding->waiting, "waits for itself", "wait for each other"));
        finding->advice = advice_for(&makeup);
        if (circle == circles.items) {
            note_short_count(diagnosis, circle);
        }
    }
    vec_each (circle, &circles) {
        vec_each (step, &circle->edges) {
            gathering_at(diagnosis, step->at)->explained = true;
        }
    }
    circles_free(&circles);
}
