#include "sim/engine/agenda.h"

struct AgendaItem {
    void *payload;
    AgendaItem *next;
};

typedef struct AgendaEntry {
    Time time;
    uint64_t serial;
    AgendaItem *items;
} AgendaEntry;

static bool earlier(const AgendaEntry *a, const AgendaEntry *b) {
    return a->time != b->time ? a->time < b->time : a->serial < b->serial;
}

static void heap_add(Agenda *agenda, AgendaEntry entry) {
    size_t at = vec_push(&agenda->heap, entry);
    AgendaEntry *heap = agenda->heap.items;
    for (; at && earlier(&entry, &heap[(at - 1) / 2]); at = (at - 1) / 2) {
        heap[at] = heap[(at - 1) / 2];
    }
    heap[at] = entry;
}

static AgendaEntry heap_take(Agenda *agenda) {
    AgendaEntry *heap = agenda->heap.items;
    AgendaEntry first = heap[0];
    AgendaEntry moved = vec_pop(&agenda->heap);
    size_t at = 0;
    for (size_t child = 1; child < agenda->heap.count; child = 2 * at + 1) {
        child += child + 1 < agenda->heap.count && earlier(&heap[child + 1], &heap[child]);
        if (!earlier(&heap[child], &moved)) {
            break;
        }
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = moved;
    return first;
}

void agenda_add(Agenda *agenda, Time time, void *payload) {
    AgendaItem *item = agenda->spare;
    if (item) {
        agenda->spare = item->next;
    } else {
        item = arena_raw(&agenda->arena, sizeof *item);
    }
    *item = (AgendaItem){payload, NULL};
    if (time <= agenda->now) {
        *(agenda->present.last ? &agenda->present.last->next : &agenda->present.first) = item;
        agenda->present.last = item;
        return;
    }
    if (agenda->newest && agenda->newest_time == time) {
        agenda->newest->next = item;
    } else {
        heap_add(agenda, (AgendaEntry){time, agenda->entries_made++, item});
    }
    agenda->newest = item;
    agenda->newest_time = time;
}

void *agenda_take(Agenda *agenda) {
    AgendaQueue *queue = agenda->present.first ? &agenda->present : &agenda->due;
    if (!queue->first) {
        if (!agenda->heap.count) {
            return NULL;
        }
        AgendaEntry entry = heap_take(agenda);
        agenda->now = entry.time;
        queue->first = entry.items;
    }
    AgendaItem *item = queue->first;
    queue->first = item->next;
    if (!queue->first) {
        queue->last = NULL;
    } else if (queue->first->next) {
        // With thousands of ranks, each payload is a miss in the cache.
        __builtin_prefetch(queue->first->next->payload);
        __builtin_prefetch(queue->first->next->next);
    }
    item->next = agenda->spare;
    agenda->spare = item;
    return item->payload;
}

bool agenda_moment_is_over(const Agenda *agenda) {
    return !agenda->present.first && !agenda->due.first &&
           (!agenda->heap.count || agenda->heap.items[0].time > agenda->now);
}

void agenda_free(Agenda *agenda) {
    vec_free(&agenda->heap);
    arena_free(&agenda->arena);
}
