// Who blocks where in a simulated standstill, and whose watchdog fires first.
#include "analysis/standstill/diagnosis.h"

typedef struct {
    int rank;
    const Gathering *gathering; // The first at which it waits, or NULL.
    const Attendee *attendee;
    Time watchdog_at; // The earliest of its own, or TIME_MAX.
} Stand;

static Time watchdog_of(const Attendee *attendee) {
    return attendee->watchdog_at ? attendee->watchdog_at : TIME_MAX;
}

static int compare_stands(const void *left, const void *right) {
    const Stand *a = left;
    const Stand *b = right;
    return a->watchdog_at != b->watchdog_at ? ORDER(a->watchdog_at, b->watchdog_at) : ORDER(a->rank, b->rank);
}

static Stand *find_stands(const Diagnosis *diagnosis) {
    int world = diagnosis->schedule->world;
    Stand *stands = memory_zeroed(world, sizeof *stands);
    for (int rank = 0; rank < world; rank++) {
        stands[rank] = (Stand){.rank = rank, .watchdog_at = TIME_MAX};
    }
    vec_each (gathering, &diagnosis->standstill->gatherings) {
        for (const Attendee *attendee = gathering->attendees; attendee < gathering->attendees + gathering->size;
             attendee++) {
            Stand *stand = &stands[attendee->rank];
            stand->watchdog_at = MIN(stand->watchdog_at, watchdog_of(attendee));
            if (attendee->presence == PRESENCE_WAITING &&
                (!stand->gathering || watchdog_of(attendee) < watchdog_of(stand->attendee))) {
                stand->gathering = gathering;
                stand->attendee = attendee;
            }
        }
    }
    qsort(stands, world, sizeof *stands, compare_stands);
    return stands;
}

static void add_stand(const Diagnosis *diagnosis, Finding *table, const Stand *stand) {
    if (!stand->gathering) {
        finding_add_row(diagnosis->report, table, stand->rank, "in no operation", NULL);
        return;
    }
    Phrase action = phrase("%s on %s", describe_side(diagnosis, stand->gathering, stand->attendee).text,
                           gathering_group(diagnosis, stand->gathering)->name);
    finding_add_row(diagnosis->report, table, stand->rank, action.text, stand->attendee->operation.site);
}

void describe_aftermath(const Diagnosis *diagnosis) {
    Report *report = diagnosis->report;
    Stand *stands = find_stands(diagnosis);
    Aftermath aftermath = {.first_at = stands[0].watchdog_at, .next_at = NONE};
    Finding table = {0};
    Ranks first = {0};
    for (const Stand *stand = stands; stand < stands + diagnosis->schedule->world; stand++) {
        add_stand(diagnosis, &table, stand);
        if (stand->watchdog_at < TIME_MAX && stand->watchdog_at == aftermath.first_at) {
            vec_push(&first, stand->rank);
        } else if (stand->watchdog_at < TIME_MAX && aftermath.next_at == NONE) {
            aftermath.next_at = stand->watchdog_at;
        }
    }
    vec_each (row, &table.rows) {
        ranks_tidy(&row->ranks);
    }
    aftermath.first = report_keep_ranks(report, &first);
    aftermath.rows = report_keep_rows(report, table.rows.items, table.rows.count);
    aftermath.row_count = table.rows.count;
    report->aftermath = arena_copy(&report->arena, &aftermath, sizeof aftermath);
    finding_free(&table);
    vec_free(&first);
    free(stands);
}
