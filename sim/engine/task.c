// Tasks' dependencies and lifetimes. A task lives until it has finished and nothing refers to it.
#include "sim/engine/state.h"

// Each rank reuses its own tasks, which keeps them together in memory.
static void add_spare_tasks(Engine *engine, RankState *rank) {
    enum { TASKS_AT_A_TIME = 8 };
    size_t size = sizeof(Task) + (engine->tracer ? sizeof(PathMark) : 0);
    char *block = arena_raw(&engine->arena, TASKS_AT_A_TIME * size);
    engine->tasks_made += TASKS_AT_A_TIME;
    for (int i = TASKS_AT_A_TIME - 1; i >= 0; i--) {
        Task *task = (Task *)(block + i * size);
        task->next_spare = rank->spare_tasks;
        rank->spare_tasks = task;
    }
}

Task *task_new(Engine *engine, TaskKind kind, int rank, Time time) {
    RankState *owner = &engine->ranks[rank];
    if (!owner->spare_tasks) {
        add_spare_tasks(engine, owner);
    }
    Task *task = owner->spare_tasks;
    owner->spare_tasks = task->next_spare;
    *task = (Task){.kind = kind, .rank = rank, .time = time, .blockers = 1, .references = 1};
    TRACE(path_add_task, engine, task);
    return task;
}

void task_drop(Engine *engine, Task *task) {
    if (task && --task->references == 0) {
        TRACE(path_drop_task, engine, task);
        task->next_spare = engine->ranks[task->rank].spare_tasks;
        engine->ranks[task->rank].spare_tasks = task;
    }
}

void task_store(Engine *engine, Task **holder, Task *task) {
    if (task) {
        task->references++;
    }
    task_drop(engine, *holder);
    *holder = task;
}

void task_add_to(Engine *engine, Task **holder, Task *task) {
    Task *held = *holder;
    if (!held || held->state == TASK_FINISHED) {
        task_store(engine, holder, task);
        return;
    }
    Task *both = task_new(engine, TASK_WORK, task->rank, 0);
    task_after(engine, both, held);
    task_after(engine, both, task);
    task_store(engine, holder, both);
    task_unblock(engine, both, 0);
}

void task_after(Engine *engine, Task *task, Task *predecessor) {
    if (!predecessor) {
        return;
    }
    if (predecessor->state == TASK_FINISHED) {
        task->time = MAX(task->time, predecessor->time);
        TRACE(path_follow, engine, task, predecessor);
        return;
    }
    Link *link = engine->spare_links;
    if (!task->first_link.task) {
        link = &task->first_link;
    } else if (link) {
        engine->spare_links = link->next;
    } else {
        link = arena_raw(&engine->arena, sizeof *link);
    }
    *link = (Link){task, predecessor->successors};
    predecessor->successors = link;
    task->blockers++;
}

void task_plan(Engine *engine, Task *task, TaskState state, Time time) {
    if (time < engine->agenda.now) {
        engine->paused_too_long |= !engine->options.untimed;
        time = engine->agenda.now;
    }
    task->state = state;
    task->time = time;
    task->references++;
    agenda_add(&engine->agenda, time, task);
}

void task_unblock(Engine *engine, Task *task, Time time) {
    task->time = MAX(task->time, time);
    TRACE(path_reach, engine, task, time);
    if (--task->blockers) {
        return;
    }
    if (task->state == TASK_MEETING) {
        // A buffered send that had to wait for a free slot.
        task_plan(engine, task, TASK_MEETING, task->time);
    } else {
        task_plan(engine, task, TASK_DUE, time_add(task->time, task->latency));
    }
}

void task_retire(Engine *engine, Task *task) {
    task->state = TASK_FINISHED;
    task->time = engine->agenda.now;
    while (task->successors) {
        Link *link = task->successors;
        task->successors = link->next;
        task_unblock(engine, link->task, task->time);
        if (link != &link->task->first_link) {
            link->next = engine->spare_links;
            engine->spare_links = link;
        }
    }
    task_drop(engine, task);
}
