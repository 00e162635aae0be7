! A storm on a catchment. Rain soaks into the soil or runs off, and both reach the river.
program catchment
  implicit none
  double precision :: capacity, drainage, routing, depth
  double precision :: wetness, channel, rain, runoff, baseflow, flow, peak
  integer :: duration, hour, file
  namelist /soil/ capacity, drainage
  namelist /river/ routing

  open (newunit=file, file='catchment.nml', status='old')
  read (file, nml=soil)
  read (file, nml=river)
  close (file)
  open (newunit=file, file='storm.txt', status='old')
  read (file, *) depth, duration
  close (file)

  wetness = 0.3d0*capacity
  channel = 0
  peak = 0
  open (newunit=file, file='fluxes.txt')
  write (file, '(a)') 'hour runoff baseflow'
  do hour = 1, 24
    rain = depth*hour*exp(-dble(hour)/duration)/duration**2
    runoff = rain*min(1d0, wetness/capacity)**2
    baseflow = drainage*wetness
    wetness = wetness + rain - runoff - baseflow
    flow = routing*channel
    channel = channel + runoff + baseflow - flow
    peak = max(peak, flow)
    write (file, '(i4, 2d24.16)') hour, runoff, baseflow
  end do
  close (file)
  print '(a, es23.16, a)', 'Peak flow: ', peak, ' mm/h'
end program catchment
