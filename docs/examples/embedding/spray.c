/* Simulates the spray of a nozzle design, and prints its liquid volume. usage: spray-c MODEL.h5 */
#include <gnnengine/gnnengine.h>
#include <stdio.h>
#include <stdlib.h>

static void check_status(int status) {
  if (status == GNNENGINE_OK) return;
  fprintf(stderr, "%s\n", gnnengine_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  const char* parameter_names[] = {"p1", "p2", "w", "weight_upper", "weight_lower"};
  const double design[] = {0.12, -0.15, 0.8, 1, 1.5};
  gnnengine_model* model = NULL;
  gnnengine_stepper* stepper = NULL;
  size_t cell_count = 0;

  check_status(gnnengine_model_load(argc > 1 ? argv[1] : "model.h5", &model));
  check_status(gnnengine_stepper_create(model, "auto", 0, &stepper));
  for (int index = 0; index < 5; ++index)
    check_status(gnnengine_set_parameter(stepper, parameter_names[index], design[index]));
  check_status(gnnengine_bind_design(stepper));
  check_status(gnnengine_node_count(stepper, &cell_count));

  double* sizes = calloc(3 * cell_count, sizeof(double));
  if (sizes == NULL) return 1;
  double* fluid_fractions = sizes + cell_count;
  double* liquid_fractions = fluid_fractions + cell_count;
  check_status(gnnengine_get_cells(stepper, cell_count, NULL, sizes, fluid_fractions));
  for (int step = 0; step < 10; ++step) {
    double time = 0;
    double volume = 0;
    check_status(gnnengine_step(stepper, 1));
    check_status(gnnengine_get_time(stepper, &time));
    check_status(gnnengine_get_field(stepper, "f", liquid_fractions, GNNENGINE_DOUBLE, cell_count));
    for (size_t cell = 0; cell < cell_count; ++cell)
      volume += liquid_fractions[cell] * fluid_fractions[cell] * sizes[cell] * sizes[cell];
    printf("%.2f %.6f\n", time, volume);
  }

  free(sizes);
  gnnengine_stepper_free(stepper);
  gnnengine_model_free(model);
  return 0;
}
