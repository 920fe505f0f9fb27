/* Include this first in a file whose vector loops gather. These passes of gcc's move the arithmetic of a clamped index
 * into branches, after which it no longer sees a gather. */
#pragma once

#ifndef __clang__
#pragma GCC optimize("no-thread-jumps", "no-tree-pre", "no-tree-sink")
#endif
