// What one rank did, as statements.
//
// Its threads become one sequence, in the order that they really took: a call stands where it began, and a wait where
// it ended. So nothing can hang in the sequence that did not in the run.
#include <string.h>

#include "traces/printer/words.h"
#include "traces/recorder/job.h"

// From this many calls on, times are averaged for each pair of lines, so that equal steps fold into loops.
enum { MANY_CALLS = 200 * 1000 };

// Handles or events. The lowest free number is used, so that equal steps read alike.
typedef struct {
    IntVec uses_left; // By number.
    Map by_call;
} Numbers;

typedef struct {
    Time sum;
    int64_t count;
} Average;

typedef struct {
    Job *job;
    const Log *log;
    Folder *folder; // NULL in the pass that only takes the averages.
    IntVec items;   // Since the last step. NONE is room for what the GPU does next.
    IntVec whole;
    size_t gpu_room;
    bool in_steps;
    Time clock;
    const Site *last_site;
    Numbers handles, events;
    Map streams, destroyed;
    int open_batch;
    const Call *hidden; // The latest operation that the present backward pass will wait for.
    bool averages;
    Map average_numbers;
    VEC(Average) means;
    Text line;
} Writer;

static int take_number(Numbers *numbers, int call, int uses) {
    size_t number = 0;
    while (number < numbers->uses_left.count && numbers->uses_left.items[number]) {
        number++;
    }
    if (number == numbers->uses_left.count) {
        vec_push(&numbers->uses_left, 0);
    }
    numbers->uses_left.items[number] = uses;
    map_put(&numbers->by_call, call, (int)number);
    return (int)number;
}

// NONE if the call was left out.
static int use_number(Numbers *numbers, int call) {
    int number = map_get(&numbers->by_call, call);
    if (number != NONE) {
        numbers->uses_left.items[number]--;
    }
    return number;
}

static int take_line(Writer *writer) {
    int item = writer->folder ? folder_line(writer->folder, writer->line.items) : NONE;
    writer->line.count = 0;
    return item;
}

static void end_line(Writer *writer, const Site *site) {
    text_add(&writer->line, "%s", job_place(writer->job, site).text);
    vec_push(&writer->items, take_line(writer));
}

// In whole microseconds.
static Time typical(Writer *writer, int purpose, const Site *site, Time time) {
    if (writer->averages && time < SECOND) {
        uint64_t key = hash_mix(hash_mix((uintptr_t)writer->last_site + purpose) + (uintptr_t)site);
        size_t index = map_number(&writer->average_numbers, key);
        if (index == writer->means.count) {
            vec_push(&writer->means, (Average){0});
        }
        Average *mean = &writer->means.items[index];
        if (!writer->folder) {
            *mean = (Average){mean->sum + time, mean->count + 1};
        }
        time = mean->sum / MAX(mean->count, 1);
    }
    return (time + MICROSECOND / 2) / MICROSECOND * MICROSECOND;
}

enum { FOR_HOST, FOR_GPU, FOR_TRANSFER };

static void pass_time(Writer *writer, Time until, const Site *site) {
    Time time = typical(writer, FOR_HOST, site, MAX(until - writer->clock, 0));
    writer->clock = MAX(writer->clock, until);
    writer->last_site = site;
    if (time) {
        text_add(&writer->line, "cpu %s", exact_time(time).text);
        end_line(writer, NULL);
    }
}

static void leave_room_for_gpu(Writer *writer, const Call *call) {
    if (call->stream == DEFAULT_STREAM) {
        writer->gpu_room = 1 + vec_push(&writer->items, NONE);
    }
}

static void fill_room_for_gpu(Writer *writer, const Call *call) {
    Time time = call->gpu == NONE || !writer->gpu_room ? 0 : typical(writer, FOR_GPU, call->operation.site, call->gpu);
    if (time) {
        text_add(&writer->line, "compute %s", exact_time(time).text);
        writer->items.items[writer->gpu_room - 1] = take_line(writer);
        writer->gpu_room = 0;
    }
}

static void add_stream(Writer *writer, const Call *call, bool even_default) {
    if (call->stream != NONE && call->stream != DEFAULT_STREAM) {
        text_add(&writer->line, " stream=side%d", 1 + map_number(&writer->streams, (uint64_t)call->stream));
    } else if (even_default) {
        text_add(&writer->line, " stream=main");
    }
}

static void add_group(Writer *writer, int group) {
    if (group) {
        text_add(&writer->line, " group=%s", writer->job->groups.items[group].name);
    }
}

static void add_operation(Writer *writer, const Call *call, Operation operation) {
    const JointCall *meeting = &writer->job->meetings.items[call->meeting];
    Text *line = &writer->line;
    text_add(line, "%s", op_info(operation.kind)->name);
    if (operation.kind != OP_BARRIER) {
        text_add(line, " %s", exact_size(operation.bytes).text);
    }
    if (operation.peer != NONE) {
        const char *role = operation.kind == OP_SEND ? "to" : "from";
        text_add(line, " %s=%d", is_message(operation.kind) ? role : "root", operation.peer);
    }
    if (operation.kind != OP_BARRIER && operation.dtype != DTYPE_FLOAT32) {
        text_add(line, " dtype=%s",
                 dtype_info(operation.dtype == DTYPE_UNKNOWN ? dtype_named("uint8") : operation.dtype)->name);
    }
    if (operation.reduce != REDUCE_SUM && op_info(operation.kind)->reduces) {
        text_add(line, " op=%s", reduce_op_name(operation.reduce));
    }
    if (is_message(operation.kind) && writer->job->has_tags && writer->job->finished && call->stream == NONE) {
        text_add(line, " label=\"tag %d\"", call->tag);
    }
    if (call->stream == NONE && meeting->issued == meeting->size && meeting->shortest != NONE) {
        text_add(line, " time=%s", exact_time(typical(writer, FOR_TRANSFER, operation.site, meeting->shortest)).text);
    }
}

static void add_part(Writer *writer, const Call *call, Operation operation, IntVec *parts) {
    add_operation(writer, call, operation);
    text_add(&writer->line, "%s", job_place(writer->job, operation.site).text);
    vec_push(parts, take_line(writer));
}

// The language does not compare the sizes of an all-to-all. Where they disagree, it is written as its messages.
static void split_all_to_all(Writer *writer, const Call *call, IntVec *parts) {
    const LogGroup *group = log_group(writer->log, call);
    for (int i = 0; i < 2 * group->size; i++) {
        Operation message = call->operation;
        message.kind = i < group->size ? OP_SEND : OP_RECV;
        message.peer = group->ranks[i % group->size];
        message.bytes = call->splits[i];
        add_part(writer, call, message, parts);
    }
}

static bool is_batched_message(const Call *call) {
    return call->kind == CALL_COMMUNICATE && call->batch != NONE && is_message(call->operation.kind);
}

// The parts of the batch that starts here, or none if it is a lone operation.
static IntVec parts_of(Writer *writer, const Call *call) {
    const Log *log = writer->log;
    const JointCall *meeting = &writer->job->meetings.items[call->meeting];
    IntVec parts = {0};
    if (meeting->has_splits && meeting->balance && meeting->issued == log_group(log, call)->size) {
        split_all_to_all(writer, call, &parts);
    }
    for (const Call *part = call; is_batched_message(call) && part <= &vec_last(&log->calls); part++) {
        if (part->thread == call->thread && part->batch != call->batch) {
            break;
        }
        if (is_batched_message(part) && part->batch == call->batch && !part->dropped) {
            add_part(writer, part, part->operation, &parts);
        }
    }
    return parts;
}

// Its one wait follows, with nothing in between: async_op=False comes to that.
static bool is_waited_at_once(const Log *log, size_t moment) {
    const Moment *moments = &log->moments.items[moment];
    size_t left = log->moments.count - moment;
    const Call *call = &log->calls.items[moments->call];
    if (call->uses != 1 || call->batch != NONE || left < 2 || moments[1].returns) {
        return false;
    }
    const Call *next = &log->calls.items[moments[1].call];
    return next->kind == CALL_WAIT && next->target == moments->call && next->stream == call->stream &&
           (left == 2 || moments[2].call == moments[1].call);
}

// Gives whether a wait that was not seen has to follow at once.
static bool add_handle(Writer *writer, size_t moment, const Call *call) {
    const Call *whole = log_whole(writer->log, call);
    int index = (int)(whole - writer->log->calls.items);
    if (whole->uses && !is_waited_at_once(writer->log, moment)) {
        int known = map_get(&writer->handles.by_call, index);
        text_add(&writer->line, " async=h%d",
                 known == NONE ? take_number(&writer->handles, index, whole->uses) : known);
    } else if (whole->uses || !call->async) {
        return false;
    } else if (call->backward != NONE && (call->native || call->future)) {
        text_add(&writer->line, " async=backward_work");
        writer->hidden = call;
    } else if (!call->native) {
        text_add(&writer->line, " async=unwaited");
    } else if (call->stream != NONE) {
        text_add(&writer->line, " async=native_work");
        return true;
    } else {
        // The host was blocked at least until the last member came.
        const Call *next = call < &vec_last(&writer->log->calls) ? call + 1 : call;
        Time last_came = writer->job->meetings.items[call->meeting].last_came - writer->log->started;
        writer->clock = MAX(writer->clock, MIN(last_came, next->at));
    }
    return false;
}

static void write_communication(Writer *writer, size_t moment, const Call *call) {
    if (call->dropped || (is_batched_message(call) && writer->open_batch == call->batch)) {
        return;
    }
    writer->open_batch = is_batched_message(call) ? call->batch : writer->open_batch;
    IntVec parts = parts_of(writer, call);
    if (parts.count) {
        text_add(&writer->line, "batch");
    } else {
        add_operation(writer, call, call->operation);
    }
    add_group(writer, job_group_of(writer->job, writer->log, call));
    add_stream(writer, call, false);
    bool waits = add_handle(writer, moment, call);
    text_add(&writer->line, "%s", job_place(writer->job, call->operation.site).text);
    if (parts.count && writer->folder) {
        vec_push(&writer->items, folder_block(writer->folder, writer->line.items, &parts));
        writer->line.count = 0;
    } else {
        vec_push(&writer->items, take_line(writer));
    }
    vec_free(&parts);
    leave_room_for_gpu(writer, call);
    if (waits) {
        text_add(&writer->line, "wait native_work");
        add_stream(writer, call, false);
        end_line(writer, call->operation.site);
    }
    writer->clock = MAX(writer->clock, call->returned);
}

static void write_use(Writer *writer, const Call *call, const char *statement, Numbers *numbers) {
    int number = use_number(
        numbers, (int)(log_whole(writer->log, &writer->log->calls.items[call->target]) - writer->log->calls.items));
    if (number != NONE) {
        text_add(&writer->line, "%s%d", statement, number);
        add_stream(writer, call, false);
        end_line(writer, call->operation.site);
    }
}

static void write_destroy(Writer *writer, const Call *call) {
    const Log *log = writer->log;
    for (size_t i = log->groups.count; i-- > 0;) {
        const LogGroup *group = &log->groups.items[i];
        bool meant = call->target == NONE ? group->made_by < call - log->calls.items : group->made_by == call->target;
        size_t known = writer->destroyed.count;
        if (meant && group->made_by != NONE && group->joined != NONE &&
            (size_t)map_number(&writer->destroyed, group->joined) == known) {
            text_add(&writer->line, "destroy group=%s", writer->job->groups.items[group->joined].name);
            end_line(writer, call->operation.site);
        }
    }
}

static void end_stretch(Writer *writer, bool as_step) {
    IntVec kept = {0};
    vec_each (item, &writer->items) {
        if (*item != NONE) {
            vec_push(as_step ? &kept : &writer->whole, *item);
        }
    }
    if (kept.count) {
        vec_push(&writer->whole, folder_block(writer->folder, "step", &kept));
    }
    vec_free(&kept);
    writer->items.count = writer->gpu_room = 0;
}

static void write_start(Writer *writer, size_t moment, const Call *call) {
    fill_room_for_gpu(writer, call);
    pass_time(writer, call->at, call->operation.site);
    if (call->kind == CALL_COMMUNICATE) {
        write_communication(writer, moment, call);
        return;
    }
    if (call->kind == CALL_RECORD && call->uses) {
        text_add(&writer->line, "record e%d",
                 take_number(&writer->events, writer->log->moments.items[moment].call, call->uses));
        add_stream(writer, call, false);
        end_line(writer, call->operation.site);
    } else if (call->kind == CALL_WAIT_EVENT) {
        write_use(writer, call, "wait_event e", &writer->events);
    } else if (call->kind == CALL_STEP) {
        end_stretch(writer, writer->in_steps);
        writer->in_steps = true;
    } else if (call->kind == CALL_NEW_GROUP && !call->dropped && writer->job->meetings.items[call->meeting].hangs) {
        text_add(&writer->line, "barrier label=\"new_group\"");
        add_group(writer, log_group(writer->log, call)->joined);
        end_line(writer, call->operation.site);
    }
    if (call->kind != CALL_WAIT && call->kind != CALL_SYNC) {
        leave_room_for_gpu(writer, call);
    }
}

static void end_backward(Writer *writer, const Call *call) {
    const Call *hidden = writer->hidden;
    if (!hidden || hidden->stream != NONE) {
        pass_time(writer, call->returned, call->operation.site);
    }
    if (hidden) {
        text_add(&writer->line, "wait backward_work");
        end_line(writer, call->operation.site);
        leave_room_for_gpu(writer, hidden);
    }
    writer->hidden = NULL;
}

static void write_end(Writer *writer, const Call *call) {
    if (call->kind == CALL_WAIT) {
        write_use(writer, call, "wait h", &writer->handles);
    } else if (call->kind == CALL_SYNC && call->target != NONE) {
        write_use(writer, call, "sync_event e", &writer->events);
    } else if (call->kind == CALL_SYNC) {
        text_add(&writer->line, "sync");
        add_stream(writer, &(Call){.stream = call->whole_device ? NONE : call->stream}, !call->whole_device);
        end_line(writer, call->operation.site);
    } else if (call->kind == CALL_BACKWARD) {
        end_backward(writer, call);
    } else if (call->kind == CALL_DESTROY) {
        write_destroy(writer, call);
    }
    if (call->kind == CALL_WAIT && call->stream != NONE) {
        pass_time(writer, call->returned, call->operation.site);
    }
    leave_room_for_gpu(writer, call);
    writer->clock = MAX(writer->clock, call->returned);
}

static void write_calls(Writer *writer) {
    const Log *log = writer->log;
    for (size_t i = 0; i < log->moments.count; i++) {
        const Call *call = &log->calls.items[log->moments.items[i].call];
        if (log->moments.items[i].returns) {
            write_end(writer, call);
        } else {
            write_start(writer, i, call);
        }
    }
    vec_each (call, &log->calls) {
        bool blocks = call->kind == CALL_WAIT || call->kind == CALL_SYNC || call->kind == CALL_BACKWARD;
        if (blocks && (call->returned == NONE || call->error)) {
            write_end(writer, call);
        }
    }
    end_stretch(writer, false);
    Numbers *all[] = {&writer->handles, &writer->events};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        vec_free(&all[i]->uses_left);
        map_free(&all[i]->by_call);
    }
    map_free(&writer->streams);
    map_free(&writer->destroyed);
    vec_free(&writer->items);
    vec_free(&writer->line);
}

IntVec job_program(Job *job, const Log *log, Folder *folder) {
    Writer trial = {.job = job, .log = log, .open_batch = NONE, .averages = job->call_count > MANY_CALLS};
    Writer writer = trial;
    if (trial.averages) {
        write_calls(&trial);
    }
    writer.folder = folder;
    writer.average_numbers = trial.average_numbers;
    writer.means = trial.means;
    write_calls(&writer);
    map_free(&writer.average_numbers);
    vec_free(&writer.means);
    return writer.whole;
}
