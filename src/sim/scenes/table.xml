<!-- What every suite shares: the table, the arm, the light and the cameras. Metres and radians. -->
<mujoco>
  <compiler angle="radian"/>
  <option integrator="implicitfast" cone="elliptic" impratio="20"/>
  <size memory="2M"/>
  <statistic center="0.3 0 0.1" extent="1"/>
  <visual>
    <headlight ambient="0.42 0.42 0.42" diffuse="0.25 0.25 0.25" specular="0 0 0"/>
    <map znear="0.01" zfar="8" shadowclip="0.62"/>
    <quality numquads="1"/>
  </visual>

  <asset>
    <texture type="skybox" builtin="flat" rgb1="0.9 0.93 0.96" rgb2="0.9 0.93 0.96" width="8"/>
    <material name="wood" rgba="0.8 0.72 0.6 1" specular="0"/>
    <material name="shell" rgba="0.96 0.96 0.95 1" specular="0.3"/>
    <material name="joint" rgba="0.16 0.42 0.62 1" specular="0.3"/>
    <material name="steel" rgba="0.3 0.32 0.36 1" specular="0.3"/>
    <material name="leaf" rgba="0.25 0.6 0.22 1"/>
  </asset>

  <default>
    <site group="5"/>
    <geom solref="0.015 1"/>
    <default class="look">
      <geom contype="0" conaffinity="0" mass="0"/>
    </default>
    <default class="arm">
      <joint axis="0 1 0" armature="0.05"/>
      <geom conaffinity="0" material="shell" density="400"/>
      <position kp="900" dampratio="0.9" forcerange="-12 12"/>
      <default class="hub">
        <geom type="cylinder" zaxis="0 1 0" material="joint" contype="0" mass="0"/>
      </default>
      <default class="finger">
        <joint type="slide" range="0 0.045" armature="0.2"/>
        <geom type="box" size="0.032 0.004 0.014" material="steel" friction="1.5 0.02" condim="4"/>
        <position kp="600" dampratio="1" forcerange="-12 12"/>
      </default>
    </default>
  </default>

  <worldbody>
    <light directional="true" pos="0.2 -0.3 1.2" dir="0.15 0.3 -1" diffuse="0.5 0.49 0.47"
           specular="0.2 0.2 0.2"/>
    <camera name="head_image" pos="0.4 0 0.85" xyaxes="0 -1 0 1 0 0" fovy="42"/>
    <camera name="onlooker" pos="-0.08 -0.86 0.66" xyaxes="0.89 -0.45 0 0.22 0.44 0.87" fovy="38"/>
    <geom class="look" type="box" pos="0.34 0 -0.015" size="0.48 0.46 0.015" material="wood"/>
    <geom name="table" type="plane" size="1 1 1" group="5"/>
    <geom class="look" type="cylinder" pos="0 0 0.012" size="0.07 0.012" material="steel"/>

    <!-- Each link lies along its own x. arm.c reads the lengths from here. -->
    <body name="turret" childclass="arm" gravcomp="1">
      <joint name="base" axis="0 0 1" range="-2 2"/>
      <geom type="cylinder" fromto="0 0 0.024 0 0 0.14" size="0.046" contype="0"/>
      <body name="upper_arm" pos="0 0 0.15" gravcomp="1">
        <joint name="shoulder" range="-2.6 0.3"/>
        <geom class="hub" size="0.047 0.052"/>
        <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.031" contype="0"/>
        <body name="forearm" pos="0.3 0 0" gravcomp="1">
          <joint name="elbow" range="0 2.9"/>
          <geom class="hub" size="0.038 0.041"/>
          <geom type="capsule" fromto="0 0 0 0.29 0 0" size="0.025"/>
          <body name="wrist" pos="0.29 0 0" gravcomp="1">
            <joint name="wrist_pitch" range="-2.2 2.2"/>
            <geom class="hub" size="0.03 0.033"/>
            <geom type="cylinder" fromto="0 0 0 0.065 0 0" size="0.022" contype="0"/>
            <body name="hand" gravcomp="1">
              <joint name="wrist_roll" axis="1 0 0" range="-3 3"/>
              <geom type="box" pos="0.08 0 0" size="0.016 0.055 0.019"/>
              <geom class="look" type="box" pos="0.06 0 0.04" size="0.008 0.012 0.024"
                    material="joint"/>
              <camera name="wrist_image" pos="0.07 0 0.065" xyaxes="0 -1 0 0.3 0 0.95" fovy="90"/>
              <site name="grip" pos="0.148 0 0"/>
              <body pos="0.128 0.004 0" childclass="finger" gravcomp="1">
                <joint name="left_finger" axis="0 1 0"/>
                <geom/>
              </body>
              <body pos="0.128 -0.004 0" childclass="finger" gravcomp="1">
                <joint name="right_finger" axis="0 -1 0"/>
                <geom/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <equality>
    <joint joint1="left_finger" joint2="right_finger" solref="0.01 1"/>
  </equality>

  <!-- In the order of the joints, which are the model's first. -->
  <actuator>
    <position class="arm" joint="base"/>
    <position class="arm" joint="shoulder"/>
    <position class="arm" joint="elbow"/>
    <position class="arm" joint="wrist_pitch" kp="200"/>
    <position class="arm" joint="wrist_roll" kp="200"/>
    <position class="finger" joint="left_finger"/>
    <position class="finger" joint="right_finger"/>
  </actuator>
</mujoco>
