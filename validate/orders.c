// Gives all workers an order, and serves them until each has answered or the order is called off.
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "validate/clock.h"
#include "validate/team.h"

// After one rank's fault, the others get this long to run into theirs.
#define GRACE (300 * MILLISECOND)
#define ANSWER_LIMIT (5 * SECOND)
// Making a communicator can take minutes on a large cluster.
#define CREATION_LIMIT (3 * MINUTE)
#define PREPARATION ((Deadline){.limit = 2 * MINUTE})

typedef struct {
    Team *team;
    struct pollfd *sources; // One for each rank, and then the signals.
    Text frame;
    int unanswered;
    Time last_move;     // When anything was last seen to move,
    Time last_creation; // and a communicator to be in the making.
    Ending ending;
    Time stop_at; // Once the ending is known.
} Order;

static void call_off(Order *order, Ending ending, Time grace) {
    if (order->ending == ENDING_FINISHED) {
        order->ending = ending;
        order->stop_at = clock_now() + grace;
    }
}

static PendingMeeting *meeting_for(Team *team, const Arrival *arrival) {
    vec_each (meeting, &team->meetings) {
        if (meeting->arrival.key == arrival->key) {
            return meeting;
        }
    }
    vec_push(&team->meetings, (PendingMeeting){.arrival = *arrival});
    return &vec_last(&team->meetings);
}

static void take_arrival(Team *team, int rank, const Arrival *arrival) {
    PendingMeeting *meeting = meeting_for(team, arrival);
    meeting->arrival.stamps_differ |= arrival->stamp != meeting->arrival.stamp;
    if (arrival->has_note) {
        memcpy(meeting->arrival.note, arrival->note, sizeof arrival->note);
    }
    vec_push(&meeting->ranks, rank);
    if ((int)meeting->ranks.count < arrival->size) {
        return;
    }
    vec_each (member, &meeting->ranks) {
        link_send(team->members[*member].link, FRAME_MET, &meeting->arrival, sizeof meeting->arrival);
    }
    vec_free(&meeting->ranks);
    *meeting = team->meetings.items[--team->meetings.count];
}

static bool take_frame(Order *order, int rank, FrameKind kind) {
    Member *member = &order->team->members[rank];
    Arrival arrival;
    Beat beat = {.progress = member->progress};
    if (kind == FRAME_ARRIVE && frame_read(&order->frame, &arrival, sizeof arrival)) {
        take_arrival(order->team, rank, &arrival);
    } else if (kind == FRAME_JOURNAL && !member->answered && journal_unpack(&order->frame, &member->journal)) {
        member->answered = true;
        order->unanswered--;
        beat.faulty = member->journal.head.fault.kind != MISHAP_NONE;
    } else if (kind != FRAME_BEAT || !frame_read(&order->frame, &beat, sizeof beat)) {
        return false;
    }
    if (kind != FRAME_BEAT || beat.progress != member->progress) {
        order->last_move = clock_now();
    }
    order->last_creation = beat.creating ? clock_now() : order->last_creation;
    member->progress = beat.progress;
    if (beat.faulty) {
        call_off(order, ENDING_FAULT, GRACE);
    }
    return true;
}

static void lose(Order *order, int rank) {
    Member *member = &order->team->members[rank];
    close(member->link);
    member->link = order->sources[rank].fd = NONE;
    order->unanswered -= !member->answered;
    member->answered = false;
    call_off(order, ENDING_LOST, 0);
}

static void listen_briefly(Order *order) {
    enum { MILLISECONDS = 20 };
    Team *team = order->team;
    if (poll(order->sources, team->world + 1, MILLISECONDS) <= 0) {
        return;
    }
    for (int rank = 0; rank < team->world; rank++) {
        FrameKind kind = FRAME_QUIT;
        if (order->sources[rank].revents &&
            !(link_receive(team->members[rank].link, GIB, &kind, &order->frame) && take_frame(order, rank, kind))) {
            lose(order, rank);
        }
    }
    int signal = signals_take(team->signals);
    if (signal) {
        team->signal = signal;
        call_off(order, ENDING_INTERRUPTED, 0);
    }
}

static void watch_deadline(Order *order, Time start, Deadline deadline) {
    Time now = clock_now();
    Time last_sign = MAX(order->last_move, MIN(order->last_creation, order->last_move + CREATION_LIMIT));
    bool still = now - last_sign >= deadline.limit / 4;
    if (now - start >= deadline.limit && (still || deadline.firm)) {
        call_off(order, still ? ENDING_STANDSTILL : ENDING_CUT_SHORT, 0);
    }
}

static void send_to_all(const Team *team, FrameKind kind, const void *bytes, size_t size) {
    for (int rank = 0; rank < team->world; rank++) {
        if (team->members[rank].link != NONE) {
            link_send(team->members[rank].link, kind, bytes, size);
        }
    }
}

void team_stop(Team *team) {
    team->stopped = true;
    send_to_all(team, FRAME_STOP, NULL, 0);
}

static Ending await_answers(Team *team, Deadline deadline) {
    Time start = clock_now();
    Order order = {.team = team,
                   .sources = memory_zeroed(team->world + 1, sizeof(struct pollfd)),
                   .unanswered = team->world,
                   .last_move = start};
    for (int rank = 0; rank <= team->world; rank++) {
        order.sources[rank] =
            (struct pollfd){.fd = rank < team->world ? team->members[rank].link : team->signals, .events = POLLIN};
    }
    for (int rank = 0; rank < team->world; rank++) {
        team->members[rank].answered = false;
    }
    while (order.unanswered && (order.ending == ENDING_FINISHED || clock_now() < order.stop_at)) {
        listen_briefly(&order);
        watch_deadline(&order, start, deadline);
    }
    if (order.ending != ENDING_FINISHED) {
        team_stop(team);
    }
    for (Time until = clock_now() + ANSWER_LIMIT; order.unanswered && clock_now() < until;) {
        listen_briefly(&order);
    }
    free(order.sources);
    vec_free(&order.frame);
    return order.ending;
}

void team_explain(const Team *team, Ending ending, Error *error) {
    error_set(error, NULL, "%s",
              ending == ENDING_INTERRUPTED ? "interrupted"
                                           : "the ranks came to a standstill; NCCL_DEBUG=INFO may show why");
    for (int rank = team->world - 1; rank >= 0; rank--) {
        const Member *member = &team->members[rank];
        const Mishap *fault = &member->journal.head.fault;
        if (ending == ENDING_LOST && member->link == NONE) {
            error_set(error, NULL, "rank %d on %s died", rank, member->hello.host);
        } else if (ending == ENDING_FAULT && member->answered && fault->kind != MISHAP_NONE) {
            error_set(error, NULL, "rank %d on %s: %s", rank, member->hello.host,
                      fault->kind == MISHAP_WRONG_DATA ? "wrong data arrived"
                      : fault->kind == MISHAP_TIMEOUT  ? "an operation timed out"
                                                       : fault->text);
        }
    }
}

static bool all_succeed(Team *team, Error *error) {
    Ending ending = await_answers(team, PREPARATION);
    if (ending != ENDING_FINISHED) {
        team_explain(team, ending, error);
    }
    return ending == ENDING_FINISHED;
}

bool team_welcome(Team *team, Error *error) {
    Welcome welcome = {.gpus_shared = team->ranks_per_gpu > 1, .one_host = team->hosts == 1};
    send_to_all(team, FRAME_WELCOME, &welcome, sizeof welcome);
    return all_succeed(team, error);
}

bool team_load(Team *team, const RunPlan *plan, Error *error) {
    Text bytes = {0};
    for (int rank = 0; rank < team->world; rank++) {
        bytes.count = 0;
        script_pack(&plan->ranks[rank].script, &bytes);
        link_send(team->members[rank].link, FRAME_LOAD, bytes.items, bytes.count);
    }
    vec_free(&bytes);
    return all_succeed(team, error);
}

bool team_run(Team *team, ScriptPassKind pass, Deadline deadline, Ending *ending, Error *error) {
    send_to_all(team, FRAME_PREPARE, &pass, sizeof pass);
    if (!all_succeed(team, error)) {
        return false;
    }
    send_to_all(team, FRAME_GO, NULL, 0);
    *ending = await_answers(team, deadline);
    return true;
}
