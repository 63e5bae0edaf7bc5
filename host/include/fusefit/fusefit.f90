! The C API as a Fortran 2018 module. Compilers do not share module files, so compile this source with your own:
! put  include 'fusefit/fusefit.f90'  at the top of one file. docs/c.md is its manual.
module fusefit
  use, intrinsic :: iso_c_binding
  implicit none

  include 'fusefit/c/fortran.inc'

  ! A view of an array, or of a section with any strides, whose first index counts the rows. A vector is one column.
  ! The array needs the TARGET attribute.
  interface fusefit_view_of
    module procedure view_of_doubles, view_of_floats, view_of_double_vector, view_of_float_vector
  end interface
  private :: view_of_doubles, view_of_floats, view_of_double_vector, view_of_float_vector, view_at

contains

  ! For an array that holds a sample in each column, which the kernels read in place; or to make a vector one row.
  type(fusefit_view) function fusefit_transposed(view) result(turned)
    type(fusefit_view), intent(in) :: view
    turned = view
    turned%rows = view%columns
    turned%columns = view%rows
    turned%row_stride = view%column_stride
    turned%column_stride = view%row_stride
  end function

  ! The text at a C pointer, such as fusefit_last_error() gives. The other way, append c_null_char.
  function fusefit_string(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    interface
      integer(c_size_t) function strlen(first) bind(c)
        import
        type(c_ptr), value :: first
      end function
    end interface
    text = ''
    if (.not. c_associated(address)) return
    call c_f_pointer(address, letters, [strlen(address)])
    text = transfer(letters, repeat(' ', size(letters)))
  end function

  ! Fortran shows an array's strides only through the addresses of the elements below and beside the first.
  type(fusefit_view) function view_at(element, extents, first, below, beside) result(view)
    integer(c_int32_t), intent(in) :: element
    integer(c_int64_t), intent(in) :: extents(2)
    type(c_ptr), intent(in), optional :: first, below, beside
    integer :: bytes
    view = fusefit_column_major(c_null_ptr, element, extents(1), extents(2))
    if (.not. present(first)) return
    bytes = merge(8, 4, element == FUSEFIT_F64)
    view%data = first
    if (extents(1) > 1) view%row_stride = (transfer(below, 0_c_intptr_t) - transfer(first, 0_c_intptr_t)) / bytes
    if (extents(2) > 1) view%column_stride = (transfer(beside, 0_c_intptr_t) - transfer(first, 0_c_intptr_t)) / bytes
  end function

  type(fusefit_view) function view_of_doubles(a) result(view)
    real(c_double), target :: a(:, :)
    integer(c_int64_t) :: n(2)
    n = shape(a, c_int64_t)
    view = view_at(FUSEFIT_F64, n)
    if (all(n > 0)) view = view_at(FUSEFIT_F64, n, c_loc(a(1, 1)), c_loc(a(min(2_c_int64_t, n(1)), 1)), &
                                   c_loc(a(1, min(2_c_int64_t, n(2)))))
  end function

  type(fusefit_view) function view_of_floats(a) result(view)
    real(c_float), target :: a(:, :)
    integer(c_int64_t) :: n(2)
    n = shape(a, c_int64_t)
    view = view_at(FUSEFIT_F32, n)
    if (all(n > 0)) view = view_at(FUSEFIT_F32, n, c_loc(a(1, 1)), c_loc(a(min(2_c_int64_t, n(1)), 1)), &
                                   c_loc(a(1, min(2_c_int64_t, n(2)))))
  end function

  type(fusefit_view) function view_of_double_vector(a) result(view)
    real(c_double), target :: a(:)
    real(c_double), pointer :: column(:, :)
    column(1:size(a, kind=c_int64_t), 1:1) => a
    view = view_of_doubles(column)
  end function

  type(fusefit_view) function view_of_float_vector(a) result(view)
    real(c_float), target :: a(:)
    real(c_float), pointer :: column(:, :)
    column(1:size(a, kind=c_int64_t), 1:1) => a
    view = view_of_floats(column)
  end function

end module
