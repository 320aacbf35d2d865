// What one rank did, as statements.
//
// Its threads become one sequence, in the order that they really took: a call stands where it began, and a wait where
// it ended. So nothing can hang in the sequence that did not in the run.
#include "traces/recorder/writer.h"

// From this many calls on, times are averaged for each pair of lines, so that equal steps fold into loops.
enum { MANY_CALLS = 200 * 1000 };

static void write_use(ProgramWriter *writer, const RecordedCall *call, const char *statement, Numbers *numbers) {
    int number = numbers_use(
        numbers, (int)(log_whole(writer->log, &writer->log->calls.items[call->target]) - writer->log->calls.items));
    if (number != NONE) {
        text_add(&writer->line, "%s%d", statement, number);
        writer_add_stream(writer, call, false);
        writer_end_line(writer, call->operation.site);
    }
}

static void write_destroy(ProgramWriter *writer, const RecordedCall *call) {
    const Log *log = writer->log;
    for (size_t i = log->groups.count; i-- > 0;) {
        const LogGroup *group = &log->groups.items[i];
        bool meant = call->target == NONE ? group->made_by < call - log->calls.items : group->made_by == call->target;
        size_t known = writer->destroyed.count;
        if (meant && group->made_by != NONE && group->joined != NONE &&
            (size_t)map_number(&writer->destroyed, group->joined) == known) {
            text_add(&writer->line, "destroy group=%s", writer->job->groups.items[group->joined].name);
            writer_end_line(writer, call->operation.site);
        }
    }
}

static void end_stretch(ProgramWriter *writer, bool as_step) {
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

static void write_start(ProgramWriter *writer, size_t moment, const RecordedCall *call) {
    writer_fill_room_for_gpu(writer, call);
    writer_pass_time(writer, call->at, call->operation.site);
    if (call->kind == CALL_COMMUNICATE) {
        write_communication(writer, moment, call);
        return;
    }
    if (call->kind == CALL_RECORD && call->uses) {
        text_add(&writer->line, "record e%d",
                 numbers_take(&writer->events, writer->log->moments.items[moment].call, call->uses));
        writer_add_stream(writer, call, false);
        writer_end_line(writer, call->operation.site);
    } else if (call->kind == CALL_WAIT_EVENT) {
        write_use(writer, call, "wait_event e", &writer->events);
    } else if (call->kind == CALL_STEP) {
        end_stretch(writer, writer->in_steps);
        writer->in_steps = true;
    } else if (call->kind == CALL_NEW_GROUP && !call->dropped && writer->job->meetings.items[call->meeting].hangs) {
        text_add(&writer->line, "barrier label=\"" LABEL_NEW_GROUP "\"");
        writer_add_group(writer, log_group(writer->log, call)->joined);
        writer_end_line(writer, call->operation.site);
    }
    if (call->kind != CALL_WAIT && call->kind != CALL_SYNC) {
        writer_leave_room_for_gpu(writer, call);
    }
}

static void end_backward(ProgramWriter *writer, const RecordedCall *call) {
    const RecordedCall *hidden = writer->hidden;
    if (!hidden || hidden->stream != NONE) {
        writer_pass_time(writer, call->returned, call->operation.site);
    }
    if (hidden) {
        text_add(&writer->line, "wait backward_work");
        writer_end_line(writer, call->operation.site);
        writer_leave_room_for_gpu(writer, hidden);
    }
    writer->hidden = NULL;
}

static void write_end(ProgramWriter *writer, const RecordedCall *call) {
    if (call->kind == CALL_WAIT) {
        write_use(writer, call, "wait h", &writer->handles);
    } else if (call->kind == CALL_SYNC && call->target != NONE) {
        write_use(writer, call, "sync_event e", &writer->events);
    } else if (call->kind == CALL_SYNC) {
        text_add(&writer->line, "sync");
        writer_add_stream(writer, &(RecordedCall){.stream = call->whole_device ? NONE : call->stream},
                          !call->whole_device);
        writer_end_line(writer, call->operation.site);
    } else if (call->kind == CALL_BACKWARD) {
        end_backward(writer, call);
    } else if (call->kind == CALL_DESTROY) {
        write_destroy(writer, call);
    }
    if (call->kind == CALL_WAIT && call->stream != NONE) {
        writer_pass_time(writer, call->returned, call->operation.site);
    }
    writer_leave_room_for_gpu(writer, call);
    writer->clock = MAX(writer->clock, call->returned);
}

static void write_calls(ProgramWriter *writer) {
    const Log *log = writer->log;
    for (size_t i = 0; i < log->moments.count; i++) {
        const RecordedCall *call = &log->calls.items[log->moments.items[i].call];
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
    ProgramWriter trial = {
        .job = job, .log = log, .open_batch = NONE, .averages = job->call_count > MANY_CALLS && !job->plain};
    ProgramWriter writer = trial;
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
