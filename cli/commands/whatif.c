#include "cli/command.h"

const Command WHATIF_COMMAND = {0};
