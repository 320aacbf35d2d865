#include "cli/cost_question.h"

#include "models/costs/collectives.h"
#include "models/costs/limits.h"

const char *bottleneck_name(const CostQuestion *question, Quote quote) {
    if (quote.bottleneck == BOTTLENECK_NIC && quote.plan.protocol != PROTO_TCP &&
        sockets_limit_nic(question->cluster)) {
        return "sockets";
    }
    if (quote.bottleneck != BOTTLENECK_LINK) {
        return quote.bottleneck == BOTTLENECK_NIC ? "NICs" : "fabric";
    }
    if (quote.plan.protocol == PROTO_TCP) {
        return "sockets";
    }
    return link_kind(question->cluster->intra)->wiring == WIRING_PCIE ? "PCIe" : "NVLink";
}

double algorithm_bandwidth(int64_t bytes, Quote quote) {
    return (double)bytes / MAX(quote_time(quote), 1);
}

double bus_bandwidth(const CostQuestion *question, int64_t bytes, Quote quote) {
    return algorithm_bandwidth(bytes, quote) * bus_factor(question->kind, question->placement.ranks);
}
