! A crop's season, with the exported emulator in place of its canopy.
program season
    use, intrinsic :: iso_fortran_env, only: dp => real64
    use canopy_mod, only: canopy_predict
    implicit none
    real(dp) :: light, leaf_area, growth(1), sd(1)
    integer :: day, status

    leaf_area = 0.2_dp
    do day = 1, 120
        light = 15 + 10 * sin(acos(-1.0_dp) * day / 120)
        call canopy_predict([light, leaf_area], growth, sd, status)
        if (status /= 0) error stop "The point is outside the emulator's ranges."
        leaf_area = leaf_area + 0.05_dp * growth(1) - 0.04_dp * leaf_area
    end do
    print '(a, f0.6)', "Leaf area at harvest: ", leaf_area
end program
