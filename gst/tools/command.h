/* The subcommands of `reticle`, and its exit codes. */
#pragma once

typedef enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_TOO_FEW = 3,  /* fewer matches or frames than --expect */
    STATUS_SIGNAL = 128, /* plus the signal's number */
} Status;

/* `arguments` starts with the subcommand's name, and ends with NULL. */
Status command_train(char **arguments);
Status command_match(char **arguments);
Status command_fold(char **arguments);
Status command_scan(char **arguments);
Status command_info(char **arguments);
