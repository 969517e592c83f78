# Public trials that a config can name with `source:`. None of the data is part of gxeflow:
# each file is downloaded from its owner's repository, under its own licence.
#
# `records` and `calls` tell, before any download, whether fits are quick.
# `phenotypes` and `markers` name the file and the R object in it. `markers.follow_phenotypes`
# says that the matrix has no line names and that its rows are in the phenotypes' order.
# `file_addresses` replace `address` for the files of another repository.
# `part_of` names the entry whose directory under GXEFLOW_DATA holds the files.
wheat599:
  title: 599 CIMMYT wheat lines, 1,279 DArT markers, standardised yield in four mega-environments
  credit: CIMMYT; Crossa et al. 2010, doi:10.1534/genetics.110.118521
  licence: GPL-3 (R package BGLR)
  address: https://raw.githubusercontent.com/cran/BGLR/0b9951a1560a6055503acf525b9650e89105f3e1/data/
  records: 2396
  calls: 766121
  files:
    wheat.RData: 8710523389007dd8b7c88a5deb74ee16aea0bae158496bc11f0626fb43b5ea21
  traits: [yield]
  phenotypes: {file: wheat.RData, object: wheat.Y}
  markers: {file: wheat.RData, object: wheat.X, follow_phenotypes: true}

wheat_htp:
  title: 776 elite CIMMYT wheat lines, 3,438 markers, yield in four environments at Obregón, 2013–14
  credit: CIMMYT; Lopez-Cruz et al. 2020, Scientific Reports
  licence: GPL-3 (R package SFSI)
  address: https://raw.githubusercontent.com/cran/SFSI/d36d57c6dd2ad6f2fef220e82490e3b5fe21eba7/data/
  records: 3104
  calls: 2667888
  files:
    wheatHTP.RData: d685147f9152a40d8a5a7a6de3ca929ed7ea5a994481cb1d2e16369650ebd331
  traits: [yield]
  layout: wide
  environments: [E1, E2, E3, E4]
  phenotypes: {file: wheatHTP.RData, object: "Y"}
  markers: {file: wheatHTP.RData, object: M, follow_phenotypes: true}

barley:
  title: 150 Steptoe × Morex doubled haploids, 223 markers, eight traits in 16 environments
  credit: Hayes et al. 1993, North American Barley Genome Mapping Project
  licence: MIT (R package agridat)
  address: https://raw.githubusercontent.com/cran/agridat/6807cd2f74d7c053077203474c2f2992d1904414/data/
  records: 2384
  calls: 33450
  files:
    steptoe.morex.geno.rda: 7f66212f2941ab28a433d7d72a7485bdc9ecbb51ac5a39b0db18db181b43a608
    steptoe.morex.pheno.txt: caf60f0582703b1049b1ab91225c1a0ebc51c1862eb0f616207a6f85ed698a8d
  traits: [yield]
  phenotypes: {file: steptoe.morex.pheno.txt}
  markers: {file: steptoe.morex.geno.rda}

soynam:
  title: 5,590 soybean lines of a nested association panel, 4,611 markers, 18 environments
  credit: Diers et al. 2018, G3; Xavier et al. 2018, G3
  licence: GPL-3 (R package SoyNAM)
  address: https://raw.githubusercontent.com/cran/SoyNAM/34b1c01912ba6b95b67b78d98667b50d0602904b/data/
  records: 60360
  calls: 25775490
  files:
    soynam.RData: 0baeb6c35a124b4d31d7dec104060a8f81005faca2af7dfba36913e986e68f0d
  traits: [yield]
  columns: {line: strain, environment: [environ]}
  phenotypes: {file: soynam.RData, object: data.line}
  markers: {file: soynam.RData, object: gen.raw}

rice_japonica:
  title: 321 japonica rice lines, 44,598 markers, five years at one site in Uruguay
  credit: INIA Uruguay; Monteverde et al. 2019, G3 9:1519
  licence: MIT (R package learnMET)
  address: https://raw.githubusercontent.com/cjubin/learnMET/bf7650b05cfac3e80553c79aaa11e1332bf6f0d8/data/
  records: 1151
  calls: 14315958
  files:
    climate_variables_japonica.rda: 2a90c772763228282d39efe85c8c284028e2ee54a9be2b4a5216e4da5397cd1c
    geno_japonica.rda: 6f60cc701b6f97d038c089ba4f21b5528bb35b95e5c77387f5d8796f774a0c96
    map_japonica.rda: b40bfa656bd76d6aecf1230275b6dce2722da0a29370cd1849fc394e7ce71197
    pheno_japonica.rda: 54c852c1add64a5f7456c5393b71b22674562d72f16e1890778acc3b6300474a
  traits: [GY]
  columns: {line: geno_ID, environment: [year]}
  phenotypes: {file: pheno_japonica.rda}
  markers: {file: geno_japonica.rda}
  map: {file: map_japonica.rda}
  covariates: {file: climate_variables_japonica.rda}

maize_g2f:
  title: 502 maize lines with a kinship matrix, yield in 19 environments
  credit: Genomes to Fields Initiative
  licence: MIT (R package MegaLMM)
  address: https://raw.githubusercontent.com/deruncie/MegaLMM/df2d67386a02247fbe3b97af418b0cae4ded14ae/data/
  records: 3318
  calls: 0
  files:
    K.rda: 43c1ecbab05e3c680b380565c4e7e8a7546cc14ff828e7cb55886e92a6d07717
    yield_data.rda: 1a6979191595dd0b612b79fce625d52a5acd70c3f4a3c855e37cf2dcd254cfcf
  traits: [Yield]
  phenotypes: {file: yield_data.rda}
  kinship: {file: K.rda}

barley_parents:
  title: 245 six-row barley lines, 742 markers with a genetic map, and four traits' line means
  credit: Sallam et al. 2015, The Plant Genome 8(1)
  licence: GPL-3 (R package PopVar)
  address: https://raw.githubusercontent.com/cran/PopVar/eb2c4907bf5415de151541ebd5f85ea595c9525d/data/
  records: 165
  calls: 181790
  files:
    think_barley.rda: 28eff421f9c5e12c8df944a41ff4a050611b27097dd8c9aa56dc8f262375bcbf
  traits: [Yield]
  phenotypes: {file: think_barley.rda, object: y.in_ex}
  markers: {file: think_barley.rda, object: G.in_ex_mat}
  map: {file: think_barley.rda, object: map.in_ex}

soy_plots:
  title: 14,440 plots of 5,555 soybean lines and their checks in ten fields, 4,240 markers, 13 traits
  credit: Purdue University's SoyNAM trials; Xavier et al.
  licence: GPL-3 (R package SoyNAM)
  address: https://raw.githubusercontent.com/cran/SoyNAM/34b1c01912ba6b95b67b78d98667b50d0602904b/data/
  records: 11950
  calls: 23553200
  files:
    soyin.RData: 6831559984b7607d6f4b1cf21679ac13bb6a4539300343043ac2791e796c5b59
  traits: [yield]
  columns: {line: strain, environment: [environ], field: [BLOCK]}
  phenotypes: {file: soyin.RData, object: [data.line.in, data.check.in]}
  markers: {file: soyin.RData, object: gen.in}

wheat_plots:
  title: 2,700 plots of 273 winter wheat lines in an augmented design at eight sites, without markers
  credit: Belamkar et al. 2018, doi:10.1534/g3.118.200415
  licence: CC BY 4.0 (in the R package agridat)
  address: https://raw.githubusercontent.com/cran/agridat/6807cd2f74d7c053077203474c2f2992d1904414/data/
  records: 2184
  calls: 0
  files:
    belamkar.augmented.txt: 648212c7cc11ffc0e2dc9a31602f4b9ecae0f6d286d0a4131dbb256db26d2c88
  traits: [yield]
  phenotypes: {file: belamkar.augmented.txt}

maize_hybrids:
  title: 1,254 maize hybrids of 123 dent and 86 flint parents, 35,478 markers, yield and moisture
  credit: Technow et al. 2014, Genetics 197:1343
  licence: GPL-2 or later (R package sommer)
  address: https://raw.githubusercontent.com/cran/sommer/3c63cacc670d338b4065939465477cd2fe8513c7/data/
  records: 1254
  calls: 44489412
  files:
    DT_technow.RData: 3c0a0c05bd6cc776edbe461759013674038b0e0eafb5aafd36ef614642c0decd
  traits: [GY]
  columns: {line: hy, parents: [dent, flint], ignore: [hybrid]}
  phenotypes: {file: DT_technow.RData, object: DT_technow}
  markers: [{file: DT_technow.RData, object: Md_technow}, {file: DT_technow.RData, object: Mf_technow}]

cimmyt_eyt: &cimmyt_eyt
  title: 3,485 lines of CIMMYT's elite wheat yield trials, 6,530 markers, four seasons from 2013–14 to 2016–17
  credit: CIMMYT; published by O. A. Montesinos-López. The files have no years; theirs are inferred
  licence: none stated
  address: https://raw.githubusercontent.com/osval78/TLGBLUP/9550bf59954dab11b13352dca8d9769ad0e50530/
  records: 15679
  calls: 22757050
  files:
    X_EYT_4.csv: 7c645082fd38f62cedb4d2f08281e72093dcaa407f4b7958340c6691b45a50db
    X_EYT_5.csv: bf1eb069192987394af6b85c3352e1560e550634b9c8a4c4a3c243456587b2cd
    X_EYT_6.csv: &markers_2016 1367e35542be11fbe3f2464a76db6609a648cc3910e9486a083d7e500a468e08
    X_EYT_7.csv: &markers_2017 3ab1baaa8319d5e670bfe69dd55f9e6018e77b5217940568055d5e7519fd55ec
    Y_EYT_4.csv: a53cd4e5e778d0b8218281142bb2cd14f3b3955ad0b2f8457e57e1af8b796d9e
    Y_EYT_5.csv: ab98b19d9940532c3c1979d7d63ebb6bbc5c6fee0b3c811cd4766e8801398dd8
    Y_EYT_6.csv: &records_2016 f0133c6087de3111149da8f01a0e834c250e2db87061944ef20bb83c4702c5de
    Y_EYT_7.csv: &records_2017 01f79016c2c5da7129f00274bde8adb4c45e2db862f1889920bb88a56d583456
  traits: [GY]
  phenotypes:
    - {file: Y_EYT_4.csv, year: 2014}
    - {file: Y_EYT_5.csv, year: 2015}
    - {file: Y_EYT_6.csv, year: 2016}
    - {file: Y_EYT_7.csv, year: 2017}
  markers: [X_EYT_4.csv, X_EYT_5.csv, X_EYT_6.csv, X_EYT_7.csv]

cimmyt_eyt_2016:
  <<: *cimmyt_eyt
  title: 964 lines of CIMMYT's elite wheat yield trial of 2015–16, 6,530 markers, five environments at Obregón
  part_of: cimmyt_eyt
  records: 4820
  calls: 6294920
  files: {X_EYT_6.csv: *markers_2016, Y_EYT_6.csv: *records_2016}
  phenotypes: {file: Y_EYT_6.csv}
  markers: {file: X_EYT_6.csv}

cimmyt_eyt_2017:
  <<: *cimmyt_eyt
  title: 980 lines of CIMMYT's elite wheat yield trial of 2016–17, 6,530 markers, four environments at Obregón
  part_of: cimmyt_eyt
  records: 3920
  calls: 6399400
  files: {X_EYT_7.csv: *markers_2017, Y_EYT_7.csv: *records_2017}
  phenotypes: {file: Y_EYT_7.csv}
  markers: {file: X_EYT_7.csv}

soy_uniform:
  title: 4,257 soybean lines at 63 locations in 31 years, of which 1,114 have 5,158 markers
  credit: USDA Northern Uniform Soybean Tests; Krause et al. 2022, doi:10.1101/2022.04.11.487885; markers from the Lorenz group, University of Minnesota
  licence: CC BY 4.0 (R package SoyURT); none stated for the markers
  address: https://raw.githubusercontent.com/cran/SoyURT/94d90efdf96d09bd16bfa6b9046ebd96b4684652/data/
  file_addresses:
    NUST_geno_Wm82.a2_v1_Filt_KNNimp.vcf.gz: https://raw.githubusercontent.com/UMN-Lorenz-Group/GenomicAnalysisNUST/d0e88454eafbeabfced18619360e60185ff42cbc/data/
  records: 8664
  calls: 13121952
  files:
    NUST_geno_Wm82.a2_v1_Filt_KNNimp.vcf.gz: 344baa399f657e1f762dadb8748c2171dbdd98d3a610ffd37d60085777e428fe
    pheno.RData: a49ec6eb4e0062aac56a9bec2355647fb5a593875f6706ce65dccbb5dbff1ad7
  traits: [eBLUE]
  columns: {line: G, location: location, year: year}
  aliases: auto
  phenotypes: {file: pheno.RData}
  markers: {file: NUST_geno_Wm82.a2_v1_Filt_KNNimp.vcf.gz}

illinois_wheat:
  title: 11,584 plots of 2,996 winter wheat lines in 15 trials of three years, 9,588 markers
  credit: University of Illinois winter wheat programme
  licence: none stated
  address: https://raw.githubusercontent.com/lbmunaro/mtme-gsi4wheat/665f3617b586d57999845274cb228254a0237974/Data/
  records: 8936
  calls: 48793332
  files:
    ILYT_22-24-2024.07.19.csv: 83e95cc57742409b94090d3c3557b2b2e341f86e8b7d33c9e4a89556d3634a98
    imputed_24IL_all_regions_filtV3_filtered.vcf.gz: f04e8ea2d5115b9c0a4809ab3841c60f25c459ae783a059faede18303261fc2c
  traits: ["Grain yield - kg/ha|CO_321:0001218"]
  missing: [-9]
  phenotypes: {file: ILYT_22-24-2024.07.19.csv}
  markers: {file: imputed_24IL_all_regions_filtV3_filtered.vcf.gz}

pine:
  title: 861 loblolly pines with a stem diameter, of which 655 have 4,853 markers, and a pedigree of 2,034 trees
  credit: Resende et al. 2012, Genetics 190:1503
  licence: MIT (R package ASRgenomics)
  address: https://raw.githubusercontent.com/cran/ASRgenomics/22edb04af148bcd3fbffea1426a3f40d75f4021f/data/
  records: 861
  calls: 3178715
  files:
    geno.pine655.rda: fe131bcfa7641735f74d17492dd981e0b1be76f1ef7d15a6e18d8f0d61fb6cf6
    ped.pine.rda: 0cad31543e0fbaa9264df8c7b315306e0d3150c9f403570dd8ac25ac56255935
    pheno.pine.rda: 8beaec54416db092b4448e55f963c0a99a51aefc8296b1f3e3ac6ea370d382b7
  traits: [DBH_Adj]
  phenotypes: {file: pheno.pine.rda}
  markers: {file: geno.pine655.rda}
  pedigree: {file: ped.pine.rda}
