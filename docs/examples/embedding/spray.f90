! Simulates the spray of a nozzle design, and prints its liquid volume. usage: spray-fortran MODEL.h5
program spray
  use gnnengine
  implicit none
  character(12), parameter :: parameter_names(5) = [character(12) :: "p1", "p2", "w", "weight_upper", "weight_lower"]
  double precision, parameter :: design(5) = [0.12d0, -0.15d0, 0.8d0, 1d0, 1.5d0]
  type(gnnengine_model) :: model
  type(gnnengine_stepper) :: stepper
  double precision, allocatable :: centres(:, :), sizes(:), fluid_fractions(:), liquid_fractions(:)
  double precision :: time
  character(4096) :: model_path
  integer :: i

  call get_command_argument(1, model_path)
  call check_status(model%load(model_path))
  call check_status(stepper%create(model, "auto", 0))
  do i = 1, size(parameter_names)
    call check_status(stepper%set_parameter(parameter_names(i), design(i)))
  end do
  call check_status(stepper%bind_design())
  call check_status(stepper%get_cells(centres, sizes, fluid_fractions))

  allocate (liquid_fractions(size(sizes)))
  do i = 1, 10
    call check_status(stepper%step(1))
    call check_status(stepper%get_time(time))
    call check_status(stepper%get_field("f", liquid_fractions))
    print "(f4.2, 1x, f8.6)", time, sum(liquid_fractions*fluid_fractions*sizes**2)
  end do

  call stepper%free()
  call model%free()

contains

  subroutine check_status(status)
    integer, intent(in) :: status
    if (status /= gnnengine_ok) error stop gnnengine_last_error()
  end subroutine

end program
