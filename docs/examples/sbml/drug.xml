<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="drug" name="A drug taken by mouth">
    <listOfCompartments>
      <compartment id="body" spatialDimensions="3" size="40" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="gut" name="Drug in the gut" compartment="body"
               hasOnlySubstanceUnits="true" boundaryCondition="false" constant="false"/>
      <species id="plasma" name="Drug in the blood" compartment="body" initialConcentration="0"
               hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="dose" value="200" constant="true"/>
    </listOfParameters>
    <listOfInitialAssignments>
      <initialAssignment symbol="gut">
        <math xmlns="http://www.w3.org/1998/Math/MathML"><ci>dose</ci></math>
      </initialAssignment>
    </listOfInitialAssignments>
    <listOfReactions>
      <reaction id="absorption" reversible="false">
        <listOfReactants><speciesReference species="gut" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="plasma" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><ci>k</ci><ci>gut</ci></apply></math>
          <listOfLocalParameters><localParameter id="k" value="1"/></listOfLocalParameters>
        </kineticLaw>
      </reaction>
      <reaction id="elimination" reversible="false">
        <listOfReactants><speciesReference species="plasma" stoichiometry="1" constant="true"/></listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>k</ci><ci>plasma</ci><ci>body</ci></apply>
          </math>
          <listOfLocalParameters><localParameter id="k" value="0.12"/></listOfLocalParameters>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
