// A collective, a message or a batch as a statement.
#include "traces/printer/words.h"
#include "traces/recorder/writer.h"

static void add_operation(ProgramWriter *writer, const RecordedCall *call, Operation operation) {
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
    if (is_message(call->operation.kind) && writer->job->has_tags && writer->job->finished && call->stream == NONE) {
        text_add(line, " label=\"tag %d\"", call->tag);
    }
    if (operation.kind != call->operation.kind) {
        text_add(line, " label=\"" LABEL_SPLIT "\"");
    }
    writer_add_transfer_time(writer, call);
}

static void add_part(ProgramWriter *writer, const RecordedCall *call, Operation operation, IntVec *parts) {
    add_operation(writer, call, operation);
    text_add(&writer->line, "%s", job_place(writer->job, operation.site).text);
    vec_push(parts, writer_take_line(writer));
}

// The language does not compare the sizes of an all-to-all. Where they disagree, it is written as its messages.
static void split_all_to_all(ProgramWriter *writer, const RecordedCall *call, IntVec *parts) {
    const LogGroup *group = log_group(writer->log, call);
    for (int i = 0; i < 2 * group->size; i++) {
        Operation message = call->operation;
        message.kind = i < group->size ? OP_SEND : OP_RECV;
        message.peer = group->ranks[i % group->size];
        message.bytes = call->splits[i];
        add_part(writer, call, message, parts);
    }
}

static bool is_batched_message(const RecordedCall *call) {
    return call->kind == CALL_COMMUNICATE && call->batch != NONE && is_message(call->operation.kind);
}

// The parts of the batch that starts here, or none if it is a lone operation.
static IntVec parts_of(ProgramWriter *writer, const RecordedCall *call) {
    const Log *log = writer->log;
    const JointCall *meeting = &writer->job->meetings.items[call->meeting];
    IntVec parts = {0};
    if (meeting->has_splits && meeting->balance && meeting->issued == log_group(log, call)->size) {
        split_all_to_all(writer, call, &parts);
    }
    for (const RecordedCall *part = call; is_batched_message(call) && part <= &vec_last(&log->calls); part++) {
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
static bool is_waited_at_once(const ProgramWriter *writer, size_t moment) {
    const Log *log = writer->log;
    const CallMoment *moments = &log->moments.items[moment];
    size_t left = log->moments.count - moment;
    const RecordedCall *call = &log->calls.items[moments->call];
    if (call->uses != 1 || call->batch != NONE || left < 2 || moments[1].returns) {
        return false;
    }
    const RecordedCall *next = &log->calls.items[moments[1].call];
    bool overlaps = call->async && !writer->job->plain && MAX(next->at - call->at, next->gpu) > MILLISECOND;
    return !overlaps && next->kind == CALL_WAIT && next->target == moments->call && next->stream == call->stream &&
           (left == 2 || moments[2].call == moments[1].call);
}

// Gives whether a wait that was not seen has to follow at once.
static bool add_handle(ProgramWriter *writer, size_t moment, const RecordedCall *call) {
    const RecordedCall *whole = log_whole(writer->log, call);
    int index = (int)(whole - writer->log->calls.items);
    if (whole->uses && !is_waited_at_once(writer, moment)) {
        int known = map_get(&writer->handles.by_call, index);
        text_add(&writer->line, " async=h%d",
                 known == NONE ? numbers_take(&writer->handles, index, whole->uses) : known);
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
        const RecordedCall *next = call < &vec_last(&writer->log->calls) ? call + 1 : call;
        Time last_came = writer->job->meetings.items[call->meeting].last_came - writer->log->started;
        writer->clock = MAX(writer->clock, MIN(last_came, next->at));
    }
    return false;
}

void write_communication(ProgramWriter *writer, size_t moment, const RecordedCall *call) {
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
    writer_add_group(writer, job_group_of(writer->job, writer->log, call));
    writer_add_stream(writer, call, false);
    bool waits = add_handle(writer, moment, call);
    text_add(&writer->line, "%s", job_place(writer->job, call->operation.site).text);
    if (parts.count && writer->folder) {
        vec_push(&writer->items, folder_block(writer->folder, writer->line.items, &parts));
        writer->line.count = 0;
    } else {
        vec_push(&writer->items, writer_take_line(writer));
    }
    vec_free(&parts);
    writer_leave_room_for_gpu(writer, call);
    if (waits) {
        text_add(&writer->line, "wait native_work");
        writer_add_stream(writer, call, false);
        writer_end_line(writer, call->operation.site);
    }
    // After a synchronous operation in the default stream, the recorder itself starts the GPU's clock anew.
    if (call->returned != NONE && (call->async || call->stream != DEFAULT_STREAM)) {
        writer->gpu_idle = MIN(writer->gpu_idle + call->returned - call->at, TIME_MAX);
    }
    writer->clock = MAX(writer->clock, call->returned);
}
