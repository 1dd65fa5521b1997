/* `muster __gate [--greet]`: serves one client over standard input and output, until the client goes. */
#pragma once

int gate_main(int argc, char **argv);
