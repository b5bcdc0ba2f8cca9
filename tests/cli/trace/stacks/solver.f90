! Calls Fortran, and from that C++, each for half a second.
module flow
contains
    subroutine relax()
        real :: began, time
        integer, volatile :: count
        call cpu_time(began)
        do
            do count = 1, 100000
            end do
            call cpu_time(time)
            if (time > began + 0.5) exit
        end do
    end subroutine
end module

program solver
    use flow
    call relax()
    call refine()
end program
