/* The names of the symbols of kind `numba`. Any other such symbol is a compiler pass. */
#pragma once

#define PT_NUMBA_COMPILE "compile " /* then the function's name, and its signature in brackets */
#define PT_NUMBA_COMPILER_LOCK "numba compiler lock"
#define PT_NUMBA_LLVM_LOCK "numba LLVM lock"
