#include "cli/command.h"

const Command COST_COMMAND = {0};
