#include "ball.c"
