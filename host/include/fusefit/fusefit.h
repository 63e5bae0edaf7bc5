/* The C API, for C99 and later, Fortran and Julia. docs/c.md is its manual. Each call is the C++ call of the
 * same name, and the C++ headers document what its arguments mean.
 *
 * A pointer may be null only where a comment says so, and for options, where null stands for the defaults. A
 * parameter written as an array has several elements; a matrix in an array is row-major. */
#ifndef FUSEFIT_H
#define FUSEFIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Each builds on those before it. */
/* clang-format off */
#include "fusefit/c/context.h"
#include "fusefit/c/view.h"
#include "fusefit/c/networks.h"
#include "fusefit/c/ridge.h"
#include "fusefit/c/pairs.h"
#include "fusefit/c/models.h"
#include "fusefit/c/bounds.h"
#include "fusefit/c/distributed.h"
/* clang-format on */

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
