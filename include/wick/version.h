/* The version of these headers. wick_version() gives that of the library. */
#ifndef WICK_VERSION_H
#define WICK_VERSION_H

#define WICK_VERSION_MAJOR 0
#define WICK_VERSION_MINOR 2
#define WICK_VERSION_PATCH 0

#define WICK_VERSION_AT_LEAST(major, minor)                                                        \
  (WICK_VERSION_MAJOR > (major) || (WICK_VERSION_MAJOR == (major) && WICK_VERSION_MINOR >= (minor)))

#define WICK_SPELL_(major, minor, patch) #major "." #minor "." #patch
#define WICK_SPELL(major, minor, patch) WICK_SPELL_(major, minor, patch)
#define WICK_VERSION WICK_SPELL(WICK_VERSION_MAJOR, WICK_VERSION_MINOR, WICK_VERSION_PATCH)

#endif
