! Tests the parts of the Fortran module that the example does not use, on the heat example's model.
program fortran_test
  use gnnengine
  implicit none
  integer, parameter :: side = 16
  type(gnnengine_model) :: model
  type(gnnengine_stepper) :: stepper
  double precision :: centres(2, side*side), sizes(side*side), time
  real :: heat(side, side), wide(2*side, side)
  character(:), allocatable :: name, warning
  character(4096) :: path
  integer :: i, components

  call get_command_argument(1, path)
  if (model%load("nowhere") /= gnnengine_bad_file) error stop 1
  if (index(gnnengine_last_error(), "nowhere: cannot be read") /= 1) error stop 2
  if (model%load(path) /= gnnengine_ok) error stop 3
  if (model%field(1, name, components) /= gnnengine_ok) error stop 4
  if (name /= "T" .or. components /= 1) error stop 5
  if (model%parameter(1, name) /= gnnengine_invalid) error stop 6
  if (stepper%create(model, "cpu", 1) /= gnnengine_ok) error stop 7
  if (stepper%get_device(name, warning) /= gnnengine_ok) error stop "get_device"
  if (index(name, "cpu (") /= 1 .or. len(warning) /= 0) error stop "get_device's results"

  sizes = 1d0/side
  do i = 0, side*side - 1
    centres(:, i + 1) = ([mod(i, side), i/side] + 0.5d0)/side
  end do
  if (stepper%bind_cells(centres, sizes(2:)) /= gnnengine_invalid) error stop 8
  if (stepper%bind_graph(2, [1], [2]) /= gnnengine_invalid) error stop 9
  if (stepper%bind_cells(centres, sizes, markers=spread(gnnengine_fluid, 1, side*side)) /= gnnengine_ok) error stop 10
  call random_number(wide)
  if (stepper%set_field("T", wide) /= gnnengine_invalid) error stop 11
  if (stepper%set_field("T", wide(::2, :)) /= gnnengine_ok) error stop 12
  if (stepper%get_field("T", heat) /= gnnengine_ok) error stop 13
  if (.not. all(abs(heat - wide(::2, :)) < 1e-7)) error stop 14
  if (stepper%set_time(2d0) /= gnnengine_ok) error stop 15
  if (stepper%step(3) /= gnnengine_ok) error stop 16
  if (stepper%get_time(time) /= gnnengine_ok) error stop 17
  if (.not. abs(time - 2.3d0) < 1d-9) error stop 18
  call stepper%free()
  call model%free()
end program
