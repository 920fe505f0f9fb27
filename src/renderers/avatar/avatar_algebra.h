/* The dense algebra that fitting needs, on square matrices of doubles, by rows. */
#pragma once

#include <stddef.h>

/* Replaces a positive definite matrix by the lower triangle L with L L^T equal to it. */
void algebra_factor(double *matrix, size_t size);
/* Replaces `values` by x, where L L^T x is what they were. */
void algebra_solve(const double *factor, size_t size, double *values);
/* Leaves a symmetric matrix's eigenvalues on its diagonal, and its eigenvectors in the rows of `vectors`. */
void algebra_diagonalise(double *matrix, size_t size, double *vectors);
