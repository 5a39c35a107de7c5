! gnnengine's C interface for Fortran 2018. docs/reference/api.md is its reference.
!
! Each function returns the C call's status. Indices are 1-based, and arrays are (component, node).
module gnnengine
  use, intrinsic :: iso_c_binding
  implicit none
  private

  integer, parameter, public :: gnnengine_ok = 0, gnnengine_invalid = 1, gnnengine_bad_file = 2, &
    gnnengine_no_device = 3, gnnengine_not_finite = 4, gnnengine_out_of_memory = 5, gnnengine_failed = 6
  integer, parameter, public :: gnnengine_fluid = 0, gnnengine_wall = 1, gnnengine_inlet = 2, gnnengine_outlet = 3, &
    gnnengine_solid = 4, gnnengine_far_field = 5

  type, public :: gnnengine_model
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: load, info, field, parameter => model_parameter, free => free_model
  end type

  type, public :: gnnengine_stepper
    type(c_ptr) :: handle = c_null_ptr
    integer, private :: dimensions = 0
  contains
    procedure :: create, get_device, set_parameter, bind_design, bind_cells, bind_mesh, bind_graph, node_count, get_cells
    procedure :: set_time, get_time, step, set_field_on_device, get_field_on_device, free => free_stepper
    procedure, private :: set_floats, set_doubles, get_floats, get_doubles
    generic :: set_field => set_floats, set_doubles
    generic :: get_field => get_floats, get_doubles
  end type

  public :: gnnengine_last_error

  interface
    type(c_ptr) function c_last_error() bind(c, name="gnnengine_last_error")
      import
    end function
    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
    integer(c_int) function c_load(path, model) bind(c, name="gnnengine_model_load")
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(out) :: model
    end function
    subroutine c_free_model(model) bind(c, name="gnnengine_model_free")
      import
      type(c_ptr), value :: model
    end subroutine
    integer(c_int) function c_info(model, dimensions, time_step, fields, parameters) bind(c, name="gnnengine_model_info")
      import
      type(c_ptr), value :: model
      integer(c_int), intent(out), optional :: dimensions, fields, parameters
      real(c_double), intent(out), optional :: time_step
    end function
    integer(c_int) function c_field(model, index, name, components) bind(c, name="gnnengine_model_field")
      import
      type(c_ptr), value :: model
      integer(c_int), value :: index
      type(c_ptr), intent(out) :: name
      integer(c_int), intent(out), optional :: components
    end function
    integer(c_int) function c_parameter(model, index, name, lowest, highest) bind(c, name="gnnengine_model_parameter")
      import
      type(c_ptr), value :: model
      integer(c_int), value :: index
      type(c_ptr), intent(out) :: name
      real(c_double), intent(out), optional :: lowest, highest
    end function
    integer(c_int) function c_create(model, device, threads, stepper) bind(c, name="gnnengine_stepper_create")
      import
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: device(*)
      integer(c_int), value :: threads
      type(c_ptr), intent(out) :: stepper
    end function
    subroutine c_free_stepper(stepper) bind(c, name="gnnengine_stepper_free")
      import
      type(c_ptr), value :: stepper
    end subroutine
    integer(c_int) function c_get_device(stepper, description, warning) bind(c, name="gnnengine_get_device")
      import
      type(c_ptr), value :: stepper
      type(c_ptr), intent(out) :: description, warning
    end function
    integer(c_int) function c_set_parameter(stepper, name, parameter_value) bind(c, name="gnnengine_set_parameter")
      import
      type(c_ptr), value :: stepper
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: parameter_value
    end function
    integer(c_int) function c_bind_design(stepper) bind(c, name="gnnengine_bind_design")
      import
      type(c_ptr), value :: stepper
    end function
    integer(c_int) function c_bind_cells(stepper, cells, centres, sizes, fluid, markers) &
        bind(c, name="gnnengine_bind_cells")
      import
      type(c_ptr), value :: stepper
      integer(c_size_t), value :: cells
      real(c_double), intent(in) :: centres(*), sizes(*)
      real(c_double), intent(in), optional :: fluid(*)
      integer(c_int), intent(in), optional :: markers(*)
    end function
    integer(c_int) function c_bind_mesh(stepper, points, coordinates, cells, offsets, corners, nodes, fluid, markers) &
        bind(c, name="gnnengine_bind_mesh")
      import
      type(c_ptr), value :: stepper
      integer(c_size_t), value :: points, cells, nodes
      real(c_double), intent(in) :: coordinates(*)
      integer(c_int), intent(in) :: offsets(*), corners(*)
      real(c_double), intent(in), optional :: fluid(*)
      integer(c_int), intent(in), optional :: markers(*)
    end function
    integer(c_int) function c_bind_graph(stepper, nodes, edges, senders, receivers) bind(c, name="gnnengine_bind_graph")
      import
      type(c_ptr), value :: stepper
      integer(c_size_t), value :: nodes, edges
      integer(c_int), intent(in) :: senders(*), receivers(*)
    end function
    integer(c_int) function c_node_count(stepper, nodes) bind(c, name="gnnengine_node_count")
      import
      type(c_ptr), value :: stepper
      integer(c_size_t), intent(inout) :: nodes
    end function
    integer(c_int) function c_get_cells(stepper, cells, centres, sizes, fluid) bind(c, name="gnnengine_get_cells")
      import
      type(c_ptr), value :: stepper
      integer(c_size_t), value :: cells
      real(c_double), intent(inout) :: centres(*), sizes(*), fluid(*)
    end function
    integer(c_int) function c_set_field(stepper, name, values, value_type, count) bind(c, name="gnnengine_set_field")
      import
      type(c_ptr), value :: stepper, values
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: value_type
      integer(c_size_t), value :: count
    end function
    integer(c_int) function c_get_field(stepper, name, values, value_type, count) bind(c, name="gnnengine_get_field")
      import
      type(c_ptr), value :: stepper, values
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: value_type
      integer(c_size_t), value :: count
    end function
    integer(c_int) function c_set_on_device(stepper, name, values, value_type, count, stream) &
        bind(c, name="gnnengine_set_field_on_device")
      import
      type(c_ptr), value :: stepper, values, stream
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: value_type
      integer(c_size_t), value :: count
    end function
    integer(c_int) function c_get_on_device(stepper, name, values, value_type, count, stream) &
        bind(c, name="gnnengine_get_field_on_device")
      import
      type(c_ptr), value :: stepper, values, stream
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: value_type
      integer(c_size_t), value :: count
    end function
    integer(c_int) function c_set_time(stepper, time) bind(c, name="gnnengine_set_time")
      import
      type(c_ptr), value :: stepper
      real(c_double), value :: time
    end function
    integer(c_int) function c_get_time(stepper, time) bind(c, name="gnnengine_get_time")
      import
      type(c_ptr), value :: stepper
      real(c_double), intent(out) :: time
    end function
    integer(c_int) function c_step(stepper, steps) bind(c, name="gnnengine_step")
      import
      type(c_ptr), value :: stepper
      integer(c_int), value :: steps
    end function
  end interface

contains

  function from_c_string(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: characters(:)
    call c_f_pointer(address, characters, [c_strlen(address)])
    text = transfer(characters, repeat(" ", size(characters)))
  end function

  function gnnengine_last_error() result(text)
    character(:), allocatable :: text
    text = from_c_string(c_last_error())
  end function

  !> The C API cannot check array shapes. Returns 0, which it rejects as a count, unless `are_shapes_valid`.
  integer(c_size_t) function get_checked_count(element_count, are_shapes_valid)
    integer, intent(in) :: element_count
    logical, intent(in) :: are_shapes_valid
    get_checked_count = merge(element_count, 0, are_shapes_valid)
  end function

  logical function has_node_count(nodes, fluid_fractions, markers)
    integer, intent(in) :: nodes
    real(c_double), intent(in), optional :: fluid_fractions(:)
    integer(c_int), intent(in), optional :: markers(:)
    has_node_count = .true.
    if (present(fluid_fractions)) has_node_count = size(fluid_fractions) == nodes
    if (present(markers)) has_node_count = has_node_count .and. size(markers) == nodes
  end function

  integer function load(model, path)
    class(gnnengine_model), intent(inout) :: model
    character(*), intent(in) :: path
    call model%free()
    load = c_load(trim(path)//c_null_char, model%handle)
  end function

  subroutine free_model(model)
    class(gnnengine_model), intent(inout) :: model
    call c_free_model(model%handle)
    model%handle = c_null_ptr
  end subroutine

  integer function info(model, dimensions, time_step, fields, parameters)
    class(gnnengine_model), intent(in) :: model
    integer(c_int), intent(out), optional :: dimensions, fields, parameters
    real(c_double), intent(out), optional :: time_step
    info = c_info(model%handle, dimensions, time_step, fields, parameters)
  end function

  integer function field(model, number, name, components)
    class(gnnengine_model), intent(in) :: model
    integer, intent(in) :: number
    character(:), allocatable, intent(out) :: name
    integer(c_int), intent(out), optional :: components
    type(c_ptr) :: address
    field = c_field(model%handle, number - 1, address, components)
    if (field == gnnengine_ok) name = from_c_string(address)
  end function

  integer function model_parameter(model, number, name, lowest, highest)
    class(gnnengine_model), intent(in) :: model
    integer, intent(in) :: number
    character(:), allocatable, intent(out) :: name
    real(c_double), intent(out), optional :: lowest, highest
    type(c_ptr) :: address
    model_parameter = c_parameter(model%handle, number - 1, address, lowest, highest)
    if (model_parameter == gnnengine_ok) name = from_c_string(address)
  end function

  integer function create(stepper, model, device, threads)
    class(gnnengine_stepper), intent(inout) :: stepper
    type(gnnengine_model), intent(in) :: model
    character(*), intent(in) :: device
    integer, intent(in) :: threads
    call stepper%free()
    create = c_create(model%handle, trim(device)//c_null_char, threads, stepper%handle)
    if (create == gnnengine_ok) create = model%info(dimensions=stepper%dimensions)
  end function

  subroutine free_stepper(stepper)
    class(gnnengine_stepper), intent(inout) :: stepper
    call c_free_stepper(stepper%handle)
    stepper%handle = c_null_ptr
  end subroutine

  integer function get_device(stepper, description, warning)
    class(gnnengine_stepper), intent(in) :: stepper
    character(:), allocatable, intent(out) :: description, warning
    type(c_ptr) :: description_address, warning_address
    get_device = c_get_device(stepper%handle, description_address, warning_address)
    if (get_device /= gnnengine_ok) return
    description = from_c_string(description_address)
    warning = from_c_string(warning_address)
  end function

  integer function set_parameter(stepper, name, number)
    class(gnnengine_stepper), intent(in) :: stepper
    character(*), intent(in) :: name
    real(c_double), intent(in) :: number
    set_parameter = c_set_parameter(stepper%handle, trim(name)//c_null_char, number)
  end function

  integer function bind_design(stepper)
    class(gnnengine_stepper), intent(in) :: stepper
    bind_design = c_bind_design(stepper%handle)
  end function

  integer function bind_cells(stepper, centres, sizes, fluid_fractions, markers)
    class(gnnengine_stepper), intent(in) :: stepper
    real(c_double), intent(in), contiguous :: centres(:, :), sizes(:)
    real(c_double), intent(in), contiguous, optional :: fluid_fractions(:)
    integer(c_int), intent(in), contiguous, optional :: markers(:)
    logical :: are_shapes_valid
    are_shapes_valid = all(shape(centres) == [stepper%dimensions, size(sizes)]) .and. &
      has_node_count(size(sizes), fluid_fractions, markers)
    bind_cells = c_bind_cells(stepper%handle, get_checked_count(size(sizes), are_shapes_valid), centres, sizes, &
      fluid_fractions, markers)
  end function

  !> The corners of cell i are corners(offsets(i):offsets(i + 1) - 1).
  integer function bind_mesh(stepper, coordinates, offsets, corners, fluid_fractions, markers)
    class(gnnengine_stepper), intent(in) :: stepper
    real(c_double), intent(in), contiguous :: coordinates(:, :)
    integer(c_int), intent(in) :: offsets(:), corners(:)
    real(c_double), intent(in), contiguous, optional :: fluid_fractions(:)
    integer(c_int), intent(in), contiguous, optional :: markers(:)
    logical :: are_shapes_valid
    integer :: nodes
    nodes = 0
    if (present(fluid_fractions)) nodes = size(fluid_fractions)
    if (present(markers)) nodes = size(markers)
    are_shapes_valid = size(coordinates, 1) == stepper%dimensions .and. maxval(offsets) == size(corners) + 1 &
      .and. has_node_count(nodes, fluid_fractions, markers)
    bind_mesh = c_bind_mesh(stepper%handle, size(coordinates, 2, c_size_t), coordinates, &
      get_checked_count(size(offsets) - 1, are_shapes_valid), offsets - 1, corners - 1, int(nodes, c_size_t), &
      fluid_fractions, markers)
  end function

  integer function bind_graph(stepper, nodes, senders, receivers)
    class(gnnengine_stepper), intent(in) :: stepper
    integer, intent(in) :: nodes
    integer(c_int), intent(in) :: senders(:), receivers(:)
    bind_graph = c_bind_graph(stepper%handle, int(nodes, c_size_t), &
      get_checked_count(size(senders), size(senders) == size(receivers)), senders - 1, receivers - 1)
  end function

  integer function node_count(stepper, nodes)
    class(gnnengine_stepper), intent(in) :: stepper
    integer, intent(out) :: nodes
    integer(c_size_t) :: c_count
    c_count = 0
    node_count = c_node_count(stepper%handle, c_count)
    nodes = int(c_count)
  end function

  integer function get_cells(stepper, centres, sizes, fluid_fractions)
    class(gnnengine_stepper), intent(in) :: stepper
    real(c_double), allocatable, intent(out) :: centres(:, :), sizes(:), fluid_fractions(:)
    integer :: cells
    get_cells = stepper%node_count(cells)
    allocate (centres(stepper%dimensions, cells), sizes(cells), fluid_fractions(cells))
    if (get_cells == gnnengine_ok) get_cells = c_get_cells(stepper%handle, size(sizes, kind=c_size_t), centres, sizes, &
      fluid_fractions)
  end function

  integer function set_floats(stepper, name, values)
    class(gnnengine_stepper), intent(in) :: stepper
    character(*), intent(in) :: name
    real(c_float), intent(in), contiguous, target :: values(..)
    set_floats = c_set_field(stepper%handle, trim(name)//c_null_char, c_loc(values), 4, size(values, kind=c_size_t))
  end function

  integer function set_doubles(stepper, name, values)
    class(gnnengine_stepper), intent(in) :: stepper
    character(*), intent(in) :: name
    real(c_double), intent(in), contiguous, target :: values(..)
    set_doubles = c_set_field(stepper%handle, trim(name)//c_null_char, c_loc(values), 8, size(values, kind=c_size_t))
  end function

  integer function get_floats(stepper, name, values)
    class(gnnengine_stepper), intent(in) :: stepper
    character(*), intent(in) :: name
    real(c_float), intent(inout), contiguous, target :: values(..)
    get_floats = c_get_field(stepper%handle, trim(name)//c_null_char, c_loc(values), 4, size(values, kind=c_size_t))
  end function

  integer function get_doubles(stepper, name, values)
    class(gnnengine_stepper), intent(in) :: stepper
    character(*), intent(in) :: name
    real(c_double), intent(inout), contiguous, target :: values(..)
    get_doubles = c_get_field(stepper%handle, trim(name)//c_null_char, c_loc(values), 8, size(values, kind=c_size_t))
  end function

  !> `bytes` is the element size, 4 or 8. `entries` is the element count.
  integer function set_field_on_device(stepper, name, values, bytes, entries, stream)
    class(gnnengine_stepper), intent(in) :: stepper
    character(*), intent(in) :: name
    type(c_ptr), intent(in) :: values, stream
    integer, intent(in) :: bytes, entries
    set_field_on_device = c_set_on_device(stepper%handle, trim(name)//c_null_char, values, bytes, &
      int(entries, c_size_t), stream)
  end function

  integer function get_field_on_device(stepper, name, values, bytes, entries, stream)
    class(gnnengine_stepper), intent(in) :: stepper
    character(*), intent(in) :: name
    type(c_ptr), intent(in) :: values, stream
    integer, intent(in) :: bytes, entries
    get_field_on_device = c_get_on_device(stepper%handle, trim(name)//c_null_char, values, bytes, &
      int(entries, c_size_t), stream)
  end function

  integer function set_time(stepper, time)
    class(gnnengine_stepper), intent(in) :: stepper
    real(c_double), intent(in) :: time
    set_time = c_set_time(stepper%handle, time)
  end function

  integer function get_time(stepper, time)
    class(gnnengine_stepper), intent(in) :: stepper
    real(c_double), intent(out) :: time
    get_time = c_get_time(stepper%handle, time)
  end function

  integer function step(stepper, steps)
    class(gnnengine_stepper), intent(in) :: stepper
    integer, intent(in) :: steps
    step = c_step(stepper%handle, steps)
  end function

end module
