<mujoco model="drawers">
  <include file="table.xml"/>
  <default>
    <default class="cabinet">
      <geom type="box" rgba="0.5 0.35 0.24 1" contype="0"/>
    </default>
    <default class="drawer">
      <joint type="slide" axis="-1 0 0" range="0 0.14" damping="4" frictionloss="0.5"/>
      <geom type="box" rgba="0.93 0.89 0.8 1" contype="0" density="200"/>
      <default class="handle">
        <geom type="capsule" size="0.008" rgba="0.8 0.3 0.2 1"/>
      </default>
    </default>
  </default>
  <worldbody>
    <!-- Its front is at x = 0, and faces the arm. -->
    <body name="cabinet" mocap="true" childclass="cabinet">
      <geom pos="0.09 0 0.02" size="0.09 0.11 0.02"/>
      <geom pos="0.09 0 0.246" size="0.094 0.114 0.006"/>
      <geom pos="0.09 0.105 0.14" size="0.09 0.005 0.1"/>
      <geom pos="0.09 -0.105 0.14" size="0.09 0.005 0.1"/>
      <geom pos="0.175 0 0.14" size="0.005 0.1 0.1"/>
      <body pos="0 0 0.19" childclass="drawer">
        <joint/>
        <geom size="0.005 0.098 0.047"/>
        <geom pos="0.085 0 -0.04" size="0.08 0.095 0.003"/>
        <geom pos="0.085 0.093 -0.008" size="0.08 0.003 0.034"/>
        <geom pos="0.085 -0.093 -0.008" size="0.08 0.003 0.034"/>
        <geom class="handle" fromto="-0.04 -0.05 0 -0.04 0.05 0"/>
        <geom class="handle" fromto="-0.04 -0.05 0 0 -0.05 0"/>
        <geom class="handle" fromto="-0.04 0.05 0 0 0.05 0"/>
        <site name="upper_handle" pos="-0.04 0 0"/>
      </body>
      <body pos="0 0 0.09" childclass="drawer">
        <joint/>
        <geom size="0.005 0.098 0.047"/>
        <geom pos="0.085 0 -0.04" size="0.08 0.095 0.003"/>
        <geom pos="0.085 0.093 -0.008" size="0.08 0.003 0.034"/>
        <geom pos="0.085 -0.093 -0.008" size="0.08 0.003 0.034"/>
        <geom class="handle" fromto="-0.04 -0.05 0 -0.04 0.05 0"/>
        <geom class="handle" fromto="-0.04 -0.05 0 0 -0.05 0"/>
        <geom class="handle" fromto="-0.04 0.05 0 0 0.05 0"/>
        <site name="lower_handle" pos="-0.04 0 0"/>
      </body>
    </body>
  </worldbody>
</mujoco>
