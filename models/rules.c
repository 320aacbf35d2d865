#include "models/rules.h"

// No configuration of NCCL buffers a message this large.
#define NEVER_BUFFERED GIB

// These releases synchronise the current device's default stream, which without set_device is GPU 0's.
bool barriers_fall_through(const Settings *settings) {
    return !settings->set_device && (settings->torch == TORCH(2, 3) || settings->torch == TORCH(2, 4));
}

BarrierWait barrier_wait(const Settings *settings, int rank) {
    if (settings->torch <= TORCH(2, 2)) {
        return BARRIER_WAITS_FOR_DEVICE;
    }
    bool first_of_node = rank % settings->cluster.gpus_per_node == 0;
    return barriers_fall_through(settings) && !first_of_node ? BARRIER_WAITS_FOR_NOTHING : BARRIER_WAITS_FOR_STREAM;
}

void apply_communicator_rules(const Settings *settings, Resolution resolution, const Group *group, bool lone_message,
                              Primitive *primitive) {
    if (group->on_host) {
        primitive->activity = ACTIVITY_HOST_COMM;
        primitive->stream = NONE;
        primitive->blocking = !primitive->async;
        return;
    }
    primitive->activity = ACTIVITY_COMM;
    primitive->launch = settings->launch;
    primitive->blocking = settings->launch_blocking;
    primitive->serial = true;
    primitive->paired = lone_message && !(settings->init == INIT_EAGER && settings->torch >= TORCH(2, 9));
    primitive->sets_up = settings->init == INIT_LAZY || (settings->init == INIT_EAGER && primitive->paired);
    primitive->connects = settings->init != INIT_WARM && (resolution.unlucky & OPEN_CONNECTION);
}

void apply_finishing_rules(const Settings *settings, Resolution resolution, Placement placement, int member, int root,
                           Part *part) {
    OpKind kind = part->operation.kind;
    Flow flow = op_info(kind)->flow;
    part->needs = NEEDS_ALL;
    if (flow == FLOW_AMONG_ALL || flow == FLOW_UNKNOWN) {
        return;
    }
    int64_t message = part->operation.bytes / (has_shares(kind) ? placement.ranks : 1);
    bool can_fit = !placement.on_host && message < NEVER_BUFFERED;
    bool vouched = can_fit && message <= settings->p2p_buffer;
    if ((resolution.unlucky & OPEN_BUFFERING) && !vouched) {
        return;
    }
    int64_t likely = settings->p2p_buffer == NONE ? buffer_size(placement) : MAX(settings->p2p_buffer, MIB);
    bool sends = flow == FLOW_MESSAGE ? kind == OP_SEND : (member == root) == (flow == FLOW_FROM_ROOT);
    part->buffered = sends && can_fit && (!resolution.realistic || message <= likely);
    part->needs = flow == FLOW_MESSAGE || member == root ? NEEDS_ALL : root;
}
