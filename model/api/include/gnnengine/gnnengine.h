/* gnnengine's C interface. docs/reference/api.md is its reference.
 *
 * A failed call returns a non-zero status, has no side effects unless documented, and sets the message that
 * gnnengine_last_error returns. A model is thread-safe. A stepper must not be used by two threads concurrently. */
#ifndef GNNENGINE_GNNENGINE_H
#define GNNENGINE_GNNENGINE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, performance-enum-size): this is C. */
typedef struct gnnengine_model gnnengine_model;
typedef struct gnnengine_stepper gnnengine_stepper;

enum gnnengine_status {
  GNNENGINE_OK = 0,
  GNNENGINE_INVALID = 1,       /* An invalid argument, or a call in an invalid state. */
  GNNENGINE_BAD_FILE = 2,      /* The file is missing, corrupt, or not a model file. */
  GNNENGINE_NO_DEVICE = 3,     /* The device cannot be opened, or fails its self-check at every fallback level. */
  GNNENGINE_NOT_FINITE = 4,    /* The prediction has diverged. */
  GNNENGINE_OUT_OF_MEMORY = 5, /* A host allocation failed. */
  GNNENGINE_FAILED = 6         /* Any other error, such as a device fault. */
};

enum gnnengine_type { GNNENGINE_FLOAT = 4, GNNENGINE_DOUBLE = 8 };

enum gnnengine_marker {
  GNNENGINE_FLUID = 0,
  GNNENGINE_WALL = 1,
  GNNENGINE_INLET = 2,
  GNNENGINE_OUTLET = 3,
  GNNENGINE_SOLID = 4,
  GNNENGINE_FAR_FIELD = 5
};
/* NOLINTEND(modernize-use-using, performance-enum-size) */

const char* gnnengine_version(void);
/* Returns the message of this thread's last failed call. The string is valid until the thread's next failed call. */
const char* gnnengine_last_error(void);

int gnnengine_model_load(const char* path, gnnengine_model** out);
/* Steppers created from `model` remain valid. A null `model` is ignored. */
void gnnengine_model_free(gnnengine_model* model);

/* In these three functions, any output pointer may be null. Returned names are valid for the lifetime of `model`. */
int gnnengine_model_info(const gnnengine_model* model, int* dimensions, double* time_step, int* fields,
                         int* parameters);
int gnnengine_model_field(const gnnengine_model* model, int index, const char** name, int* components);
int gnnengine_model_parameter(const gnnengine_model* model, int index, const char** name, double* lowest,
                              double* highest);

/* `device` is "auto", "cpu", "cuda" or "cuda:N"; "auto" and "cuda" select the calling thread's current GPU.
 * `threads` = 0 selects the OpenMP default. */
int gnnengine_stepper_create(const gnnengine_model* model, const char* device, int threads, gnnengine_stepper** out);
/* A null `stepper` is ignored. */
void gnnengine_stepper_free(gnnengine_stepper* stepper);
/* `description` names the device in use. `warning` is empty unless a GPU failed its self-check and runs at a slower
 * fallback level. Either pointer may be null. The strings are valid for the lifetime of `stepper`. */
int gnnengine_get_device(const gnnengine_stepper* stepper, const char** description, const char** warning);

/* Sets a shape family parameter or a run value. It takes effect at the next gnnengine_bind_* call. */
int gnnengine_set_parameter(gnnengine_stepper* stepper, const char* name, double value);

/* Each bind call replaces the previous binding. This one sets the design's initial state and resets the time to 0. */
int gnnengine_bind_design(gnnengine_stepper* stepper);
/* After these three functions, the fields must be set before stepping. The time is unchanged. `fluid_fractions` and
 * `markers` may be null. */
int gnnengine_bind_cells(gnnengine_stepper* stepper, size_t cells, const double* centres, const double* sizes,
                         const double* fluid_fractions, const int* markers);
int gnnengine_bind_mesh(gnnengine_stepper* stepper, size_t points, const double* coordinates, size_t cells,
                        const int* offsets, const int* corners, size_t nodes, const double* fluid_fractions,
                        const int* markers);
int gnnengine_bind_graph(gnnengine_stepper* stepper, size_t nodes, size_t edges, const int* senders,
                         const int* receivers);

int gnnengine_node_count(const gnnengine_stepper* stepper, size_t* out);
/* Returns the cells of the bound design. Any output array may be null. */
int gnnengine_get_cells(const gnnengine_stepper* stepper, size_t cells, double* centres, double* sizes,
                        double* fluid_fractions);

/* `values` is [node, component], in the binding's node order. `count` is its total number of elements. */
int gnnengine_set_field(gnnengine_stepper* stepper, const char* name, const void* values, int type, size_t count);
int gnnengine_get_field(gnnengine_stepper* stepper, const char* name, void* values, int type, size_t count);
/* `values` is device memory on the stepper's GPU. The transfer is stream-ordered on `stream`, a cudaStream_t. */
int gnnengine_set_field_on_device(gnnengine_stepper* stepper, const char* name, const void* values, int type,
                                  size_t count, void* stream);
int gnnengine_get_field_on_device(gnnengine_stepper* stepper, const char* name, void* values, int type, size_t count,
                                  void* stream);

int gnnengine_set_time(gnnengine_stepper* stepper, double time);
int gnnengine_get_time(const gnnengine_stepper* stepper, double* out);

/* Advances the state by `steps` time steps. Asynchronous on a GPU. */
int gnnengine_step(gnnengine_stepper* stepper, int steps);

#ifdef __cplusplus
}
#endif

#endif
