/* Learning an encoder and a decoder from an avatar's recorded signals. */
#pragma once

#include "renderers/avatar/avatar_model.h"

/* Fills in the encoder, the decoder and the step of `fitted`, which is otherwise a shallow copy of `source`. `frames`
 * has a row of signals for each. A `code_length` of 0 chooses one. Release it with avatar_fitted_free. */
bool avatar_learn(const avatar_model *source, const avatar_matrix *frames, int code_length, int hidden,
                  avatar_model *fitted, plait_error *error);
void avatar_fitted_free(avatar_model *fitted);
