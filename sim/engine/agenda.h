// What happens next, in order of time.
//
// Ties: an item that is added for the present moment comes first, and otherwise the one added earlier.
// Items that are added in a row for the same time share one entry of the heap, so ranks that move
// together, such as the members of a collective, cost one event.
#ifndef LOCKSTEP_SIM_ENGINE_AGENDA_H
#define LOCKSTEP_SIM_ENGINE_AGENDA_H

#include "base/units.h"

typedef struct AgendaItem AgendaItem;

typedef struct {
    AgendaItem *first, *last;
} AgendaQueue;

// Ready for use when zeroed.
typedef struct {
    Time now;
    AgendaQueue present; // Added for the present moment.
    AgendaQueue due;     // What is left of the entry that the heap gave last.
    VEC(struct AgendaEntry) heap;
    AgendaItem *newest; // The last item of the latest entry. Once its time has come, nothing is added to it.
    Time newest_time;
    uint64_t entries_made;
    AgendaItem *spare;
    Arena arena;
} Agenda;

// A time in the past counts as now.
void agenda_add(Agenda *agenda, Time time, void *payload);
// Moves `now` on as needed. NULL when nothing is left.
void *agenda_take(Agenda *agenda);
// Whether nothing more is due at the present moment.
bool agenda_moment_is_over(const Agenda *agenda);
void agenda_free(Agenda *agenda);

#endif
