<mujoco model="cubes">
  <include file="table.xml"/>
  <default>
    <default class="purple">
      <geom type="box" rgba="0.56 0.3 0.8 1"/>
    </default>
    <default class="black">
      <geom type="box" rgba="0.13 0.13 0.15 1"/>
    </default>
  </default>
  <worldbody>
    <body name="purple_cube" pos="0 0 0.02" childclass="purple">
      <freejoint/>
      <geom size="0.02 0.02 0.02"/>
      <site name="purple_cube"/>
    </body>
    <body name="black_cube" pos="0 0 0.02" childclass="black">
      <freejoint/>
      <geom size="0.02 0.02 0.02"/>
      <site name="black_cube"/>
    </body>
    <!-- A container's site is the space in which a thing's middle counts as inside. -->
    <body name="purple_tray" mocap="true" childclass="purple">
      <geom pos="0 0 0.002" size="0.06 0.06 0.002" rgba="0.78 0.66 0.92 1"/>
      <geom pos="0.06 0 0.008" size="0.003 0.063 0.008"/>
      <geom pos="-0.06 0 0.008" size="0.003 0.063 0.008"/>
      <geom pos="0 0.06 0.008" size="0.057 0.003 0.008"/>
      <geom pos="0 -0.06 0.008" size="0.057 0.003 0.008"/>
      <site name="purple_tray" type="box" pos="0 0 0.016" size="0.05 0.05 0.012"/>
    </body>
    <body name="black_tray" mocap="true" childclass="black">
      <geom pos="0 0 0.002" size="0.06 0.06 0.002" rgba="0.42 0.42 0.45 1"/>
      <geom pos="0.06 0 0.008" size="0.003 0.063 0.008"/>
      <geom pos="-0.06 0 0.008" size="0.003 0.063 0.008"/>
      <geom pos="0 0.06 0.008" size="0.057 0.003 0.008"/>
      <geom pos="0 -0.06 0.008" size="0.057 0.003 0.008"/>
      <site name="black_tray" type="box" pos="0 0 0.016" size="0.05 0.05 0.012"/>
    </body>
  </worldbody>
</mujoco>
