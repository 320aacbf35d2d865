// How far the messages of a batch got.
#include "traces/dumps/reader.h"

void join_batch(DumpReader *reader, GroupState *state, int64_t batch_id, Progress progress) {
    state->batch_id = batch_id;
    if (progress == PROGRESS_ISSUED) {
        vec_push(&state->batch, (int)reader->statements.count);
        vec_push(&reader->loose, (LooseMessage){(int)reader->statements.count, batch_id});
        reader->previous_is_loose = true;
    }
}

// A batch's members stay "scheduled" for ever; the entry that closes the batch has their real state.
void close_batch(DumpReader *reader, GroupState *state, Progress progress) {
    state->uses_batches = true;
    for (size_t i = 0; i < state->batch.count; i++) {
        Statement *member = &reader->statements.items[state->batch.items[i]];
        member->progress = progress;
        member->jump = state->batch.items[i] - state->batch.items[0] + 1;
    }
    state->batch.count = 0;
}

// A dump of unfinished entries lacks the closing entry of a batch that has finished.
void abandon_batch(DumpReader *reader, GroupState *state) {
    if (state->batch.count > 1 && reader->dump->has_lost_entries) {
        close_batch(reader, state, PROGRESS_DONE);
    }
    state->batch.count = 0;
}

// In a dump of unfinished entries, a finished batch of one message looks like a lone message that is stuck. The
// counters tell: batches finish in order.
static bool was_finished_batch(const DumpReader *reader, const LooseMessage *message) {
    int family = reader->statements.items[message->statement].family;
    const LocalGroup *group = &reader->dump->groups.items[family];
    bool batches = reader->states.items[family].uses_batches;
    vec_each (status, &reader->dump->statuses) {
        if (status->local_id == group->local_id) {
            return status->enqueued == status->completed ||
                   (batches && (message->id <= status->completed || group->last_sequence > 0));
        }
    }
    return batches;
}

void settle_batches(DumpReader *reader) {
    vec_each (state, &reader->states) {
        abandon_batch(reader, state);
    }
    vec_each (message, &reader->loose) {
        Statement *statement = &reader->statements.items[message->statement];
        if (!reader->shows_completion && !statement->jump && was_finished_batch(reader, message)) {
            statement->progress = PROGRESS_DONE;
        }
    }
}
