<mujoco model="vegetables">
  <include file="table.xml"/>
  <default>
    <!-- Damping stands for the bumps that keep a real vegetable from rolling away. -->
    <default class="vegetable">
      <joint type="free" damping="0.002"/>
      <geom type="capsule" zaxis="1 0 0"/>
      <default class="greens">
        <geom type="ellipsoid" zaxis="0 0 1" material="leaf" contype="0" conaffinity="0" mass="0"/>
      </default>
    </default>
    <default class="box">
      <geom type="box" rgba="0.2 0.55 0.58 1"/>
    </default>
  </default>
  <worldbody>
    <body name="carrot" pos="0 0 0.014" childclass="vegetable">
      <joint/>
      <geom size="0.014 0.028" rgba="0.97 0.48 0.08 1"/>
      <geom class="greens" pos="0.05 0.005 0" size="0.018 0.005 0.005" euler="0 0 0.4"/>
      <geom class="greens" pos="0.05 -0.005 0" size="0.018 0.005 0.005" euler="0 0 -0.4"/>
      <site name="carrot"/>
    </body>
    <body name="corn" pos="0 0 0.018" childclass="vegetable">
      <joint/>
      <geom size="0.018 0.028" rgba="1 0.87 0.12 1"/>
      <geom class="greens" pos="0.036 0 0" size="0.022 0.019 0.017"/>
      <site name="corn"/>
    </body>
    <body name="eggplant" pos="0 0 0.021" childclass="vegetable">
      <joint/>
      <geom size="0.021 0.022" rgba="0.33 0.13 0.44 1"/>
      <geom class="greens" pos="0.038 0 0" size="0.01 0.014 0.014"/>
      <geom class="greens" pos="0.048 0 0" size="0.011 0.004 0.004"/>
      <site name="eggplant"/>
    </body>
    <body name="tomato" pos="0 0 0.023" childclass="vegetable">
      <joint/>
      <geom type="sphere" size="0.023" rgba="0.9 0.13 0.1 1"/>
      <geom class="greens" pos="0 0 0.022" size="0.009 0.009 0.003"/>
      <site name="tomato"/>
    </body>
    <body name="box" mocap="true" childclass="box">
      <geom pos="0 0 0.002" size="0.08 0.07 0.002" rgba="0.55 0.78 0.79 1"/>
      <geom pos="0.08 0 0.025" size="0.003 0.073 0.025"/>
      <geom pos="-0.08 0 0.025" size="0.003 0.073 0.025"/>
      <geom pos="0 0.07 0.025" size="0.077 0.003 0.025"/>
      <geom pos="0 -0.07 0.025" size="0.077 0.003 0.025"/>
      <site name="box" type="box" pos="0 0 0.02" size="0.075 0.065 0.02"/>
    </body>
  </worldbody>
</mujoco>
