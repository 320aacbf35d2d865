#include "cli/command.h"

const Command CALIBRATE_COMMAND = {0};
